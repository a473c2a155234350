---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: rotate_all

- name: Rotate
  ansible.builtin.import_tasks: _rotate.yml
