---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: restore

- name: Stage
  ansible.builtin.import_tasks: _choose_and_stage.yml
