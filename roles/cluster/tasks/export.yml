---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: kubeconfig
    _cluster_accepts: [kubeconfig, operate, site, rotation, rotate_token, rotate_all]

- name: Export the credentials
  ansible.builtin.import_tasks: _export.yml

- name: Check the credentials
  ansible.builtin.import_tasks: _check_export.yml
