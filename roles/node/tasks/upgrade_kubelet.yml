---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: upgrade

- name: Check the drains
  ansible.builtin.import_tasks: _check_drains.yml
  vars:
    node_drain_for: upgrade

- name: Upgrade
  ansible.builtin.import_tasks: _rolling.yml
  vars:
    _node_step: _upgrade_kubelet.yml
    _node_kind: old_kubelet
