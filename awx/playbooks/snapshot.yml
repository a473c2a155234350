---
- name: Prepare the delivery
  import_playbook: parts/begin.yml

- name: Run snapshot
  import_playbook: kubekeel.cluster.snapshot

- name: Deliver the files
  import_playbook: parts/deliver.yml
