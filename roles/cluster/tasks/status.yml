---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: status

- name: Look
  ansible.builtin.import_tasks: _status.yml
