---
- name: Find the snapshot
  import_playbook: parts/snapshot.yml

- name: Run verify_backup
  import_playbook: kubekeel.cluster.verify_backup

- name: Deliver the files
  import_playbook: parts/deliver.yml
