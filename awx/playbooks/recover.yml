---
- name: Find the snapshot
  import_playbook: parts/snapshot.yml

- name: Run recover
  import_playbook: kubekeel.cluster.recover

- name: Deliver the files
  import_playbook: parts/deliver.yml
