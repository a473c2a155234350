---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: remove_node

- name: Clear
  ansible.builtin.import_tasks: _clear.yml
