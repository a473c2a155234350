---
- name: Run defragment
  import_playbook: kubekeel.cluster.defragment
