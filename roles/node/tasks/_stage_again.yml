---
- name: Install the snapshot's versions of etcd and the API server
  kubekeel.cluster.prepare:
    from_run: install_readers

- name: Verify the snapshot with those
  kubekeel.cluster.restore:
    from_run: stage
