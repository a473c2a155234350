---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: upgrade

- name: Check or record the upgrade
  ansible.builtin.import_tasks: _upgrade.yml
