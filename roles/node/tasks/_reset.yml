---
- name: Stop the services and delete the node's data
  kubekeel.cluster.reset:
    from_run: reset
