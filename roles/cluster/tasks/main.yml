---
# The last play of the playbook site.
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: site
    _cluster_accepts: []

- name: Configure the cluster
  ansible.builtin.import_tasks: _configure.yml

- name: Export the credentials
  ansible.builtin.import_tasks: _export.yml
  vars:
    cluster_access: "{{ _cluster_config.access | default({}) }}"

- name: Try the nodes
  ansible.builtin.include_role:
    name: kubekeel.cluster.node
    tasks_from: _check
    rolespec_validate: false
  when: lookup('kubekeel.cluster.run', 'is_untried')

- name: Report
  ansible.builtin.include_role:
    name: kubekeel.cluster.report
    tasks_from: _summary
    rolespec_validate: false
  vars:
    report_playbook: site
