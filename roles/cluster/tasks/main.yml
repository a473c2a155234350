---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: site
    _cluster_accepts: []

- name: Finish
  ansible.builtin.import_tasks: _finish.yml
