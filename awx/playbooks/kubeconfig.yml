---
- name: Prepare the delivery
  import_playbook: parts/begin.yml
  vars:
    deliver_needed: true

- name: Run kubeconfig
  import_playbook: kubekeel.cluster.kubeconfig

- name: Deliver the files
  import_playbook: parts/deliver.yml
