---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: upgrade

- name: Check the upgrade
  ansible.builtin.import_tasks: _check_upgrade.yml
