---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: site
    _cluster_accepts: [site, upgrade]

- name: Configure the cluster
  ansible.builtin.import_tasks: _configure.yml
