---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: upgrade

- name: Upgrade the agents that are in no inventory
  ansible.builtin.import_tasks: _rollout.yml
