---
- name: Configure the cluster
  ansible.builtin.import_tasks: _configure.yml

- name: Export the credentials
  ansible.builtin.import_tasks: _export.yml
  vars:
    _cluster_has_access: true

- name: Try the nodes
  ansible.builtin.import_role:
    name: kubekeel.cluster.node
    tasks_from: _check
    rolespec_validate: false
  when: lookup('kubekeel.cluster.run', 'is_among', 'untried')
  run_once: "{{ lookup('kubekeel.cluster.run', 'is_for_none', 'untried') }}" # noqa: run-once[task]

# The summary tells of a failure, after what the operator needs to use the cluster.
- name: Make sure that S3 has a verified backup
  kubekeel.cluster.snapshot:
    from_run: back_up
  when: lookup('kubekeel.cluster.run', 'is_among', 'copying')
  run_once: "{{ lookup('kubekeel.cluster.run', 'is_for_none', 'copying') }}" # noqa: run-once[task]
  failed_when: false

- name: Report
  ansible.builtin.import_role:
    name: kubekeel.cluster.report
    tasks_from: _summary
    rolespec_validate: false
  vars:
    report_playbook: site
