---
- name: End the restore
  ansible.builtin.import_tasks: _restore.yml
  vars:
    node_restore_state: finished
