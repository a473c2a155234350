---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: remove_node

- name: Remove
  ansible.builtin.import_tasks: _remove.yml
