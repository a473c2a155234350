---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: "{{ 'rotate_token' if 'token' in (cluster_rotation_parts or []) else 'rotation' }}"
    _cluster_accepts: [operate, rotation, rotate_token]

- name: Rotate
  ansible.builtin.import_tasks: _rotate.yml
