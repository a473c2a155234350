---
- name: Prepare the delivery
  import_playbook: parts/begin.yml

- name: Run adopt
  import_playbook: kubekeel.cluster.adopt

- name: Deliver the files
  import_playbook: parts/deliver.yml
