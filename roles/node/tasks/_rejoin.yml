---
- name: Tell what joining the restored cluster would do
  kubekeel.cluster.join:
    from_run: rejoin
  check_mode: true
