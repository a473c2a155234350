---
- name: Try the node's services, pod network, a Service and DNS
  kubekeel.cluster.node_check:
    from_run: check
