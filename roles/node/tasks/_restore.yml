---
- name: Make sure that the restore is {{ node_restore_state }}
  kubekeel.cluster.restore:
    from_run: restore_step
