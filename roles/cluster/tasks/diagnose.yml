---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: diagnose

- name: Gather
  ansible.builtin.import_tasks: _diagnose.yml
