---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: "{{ node_drain_for }}"

- name: Check the drains
  ansible.builtin.import_tasks: _check_drains.yml
