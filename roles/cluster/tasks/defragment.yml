---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: defragment
    _cluster_accepts: [defragment, operate]

- name: Defragment
  ansible.builtin.import_tasks: _defragment.yml
