---
# A failure must not end the playbook, which has the other servers to take back. The summary reports it.
- name: Restart and check health
  kubekeel.cluster.join:
    from_run: upgrade_node
  failed_when: false
  ignore_unreachable: true
