---
- name: Find the snapshot
  import_playbook: parts/snapshot.yml

- name: Run restore
  import_playbook: kubekeel.cluster.restore

- name: Deliver the files
  import_playbook: parts/deliver.yml
