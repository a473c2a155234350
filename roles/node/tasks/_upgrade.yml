---
- name: Restart and check health, with the new {{ node_component }}
  kubekeel.cluster.join:
    from_run: upgrade_node
