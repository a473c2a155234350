---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: reboot
    _node_accepts: [reboot, operate, upgrade]

- name: Check the drains
  ansible.builtin.import_tasks: _check_drains.yml
  vars:
    node_drain_for: reboot

- name: Reboot
  ansible.builtin.import_tasks: _rolling.yml
  vars:
    _node_step: _reboot.yml
    _node_kind: joined
