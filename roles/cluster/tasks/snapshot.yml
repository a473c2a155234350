---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: snapshot
    _cluster_accepts: [snapshot, operate]

- name: Take a snapshot
  ansible.builtin.import_tasks: _snapshot.yml

- name: Check the credentials
  ansible.builtin.import_tasks: _check_export.yml
