---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: kubeconfig

- name: List
  ansible.builtin.import_tasks: _credentials.yml
