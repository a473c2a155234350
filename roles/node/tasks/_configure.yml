---
- name: Apply the settings, restart and check health
  kubekeel.cluster.join:
    from_run: configure
