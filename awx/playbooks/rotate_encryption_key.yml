---
- name: Prepare the delivery
  import_playbook: parts/begin.yml

- name: Run rotate_encryption_key
  import_playbook: kubekeel.cluster.rotate_encryption_key

- name: Deliver the files
  import_playbook: parts/deliver.yml
