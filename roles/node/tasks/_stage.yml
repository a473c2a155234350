---
- name: Install etcd, to read the snapshot with
  kubekeel.cluster.prepare:
    from_run: install_etcd

- name: Verify the snapshot, the token and the free disk
  kubekeel.cluster.restore:
    from_run: stage
