---
- name: Prepare the delivery
  import_playbook: parts/begin.yml
  vars:
    deliver_needed: true

- name: Run diagnose
  import_playbook: kubekeel.cluster.diagnose

- name: Deliver the files
  import_playbook: parts/deliver.yml
