---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: maintain

- name: Check the drains
  ansible.builtin.import_tasks: _check_drains.yml
  vars:
    node_drain_for: maintain

- name: Maintain
  ansible.builtin.import_tasks: _rolling.yml
  vars:
    _node_step: _maintain.yml
    _node_kind: unmaintained
