---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: maintain

- name: Ask which nodes are done
  ansible.builtin.import_tasks: _maintenance_progress.yml
