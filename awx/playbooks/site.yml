---
- name: Prepare the delivery
  import_playbook: parts/begin.yml
  tags: [always]

- name: Run site
  import_playbook: kubekeel.cluster.site

- name: Deliver the files
  import_playbook: parts/deliver.yml
  tags: [always]
