---
- name: Prepare the delivery
  import_playbook: parts/begin.yml

- name: Run rotate_ca
  import_playbook: kubekeel.cluster.rotate_ca

- name: Deliver the files
  import_playbook: parts/deliver.yml
