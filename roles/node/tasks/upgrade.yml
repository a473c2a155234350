---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: upgrade

- name: Upgrade
  ansible.builtin.import_tasks: _rolling.yml
  vars:
    _node_step: _upgrade.yml
    _node_kind: old_{{ node_component }}
