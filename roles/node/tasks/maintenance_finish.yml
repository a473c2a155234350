---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: maintain

- name: End the maintenance
  ansible.builtin.import_tasks: _maintenance_finish.yml
