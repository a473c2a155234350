---
# AWX does not list a playbook that has only ansible.builtin.import_playbook, so the name is the short one.
- name: Run maintain
  import_playbook: kubekeel.cluster.maintain
