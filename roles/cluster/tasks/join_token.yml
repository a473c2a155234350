---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: join_token

- name: Manage the join tokens
  ansible.builtin.import_tasks: _join_token.yml

- name: Check the credentials
  ansible.builtin.import_tasks: _check_export.yml
