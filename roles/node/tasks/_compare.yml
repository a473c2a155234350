---
- name: Apply the settings that need no restart
  kubekeel.cluster.join:
    from_run: compare
