---
- name: Install etcd and the API server, to read the snapshot with
  kubekeel.cluster.prepare:
    from_run: install_readers

- name: Bring back what the namespace lacks
  kubekeel.cluster.recover:
    from_run: recover

- name: Install the snapshot's versions of them
  kubekeel.cluster.prepare:
    from_run: install_readers
  when: lookup('kubekeel.cluster.run', 'is_lacking')

- name: Open the snapshot with those
  kubekeel.cluster.recover:
    from_run: recover
  when: lookup('kubekeel.cluster.run', 'is_lacking')
