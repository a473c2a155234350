---
- name: Move the rotation on (new pod tokens take a minute)
  kubekeel.cluster.ca_rotation:
    from_run: rotate
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]

# This comes before any node moves on, so that the operator always holds a kubeconfig that works.
- name: Export the credentials
  ansible.builtin.import_tasks: _export.yml
  vars:
    _cluster_has_access: true

- name: Check that they were written
  ansible.builtin.import_tasks: _check_export.yml
