---
- name: Install etcd and the API server, to read the snapshot with
  kubekeel.cluster.prepare:
    from_run: install_readers

- name: Open the snapshot, list every kind and decrypt every Secret
  kubekeel.cluster.verify_backup:
    from_run: verify_backup

- name: Install the snapshot's versions of them
  kubekeel.cluster.prepare:
    from_run: install_readers
  when: lookup('kubekeel.cluster.run', 'is_lacking')

- name: Open the snapshot with those
  kubekeel.cluster.verify_backup:
    from_run: verify_backup
  when: lookup('kubekeel.cluster.run', 'is_lacking')
