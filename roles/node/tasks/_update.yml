---
- name: Apply the cluster's record, restart and check health
  kubekeel.cluster.join:
    from_run: update
