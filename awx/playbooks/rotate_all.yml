---
- name: Check the credential
  import_playbook: parts/new_token.yml

- name: Prepare the delivery
  import_playbook: parts/begin.yml

- name: Run rotate_all
  import_playbook: kubekeel.cluster.rotate_all

- name: Deliver the files
  import_playbook: parts/deliver.yml
