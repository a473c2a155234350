---
- name: Stop the API server
  kubekeel.cluster.reset:
    from_run: leave
