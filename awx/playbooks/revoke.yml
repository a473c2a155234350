---
# AWX does not list a playbook that has only ansible.builtin.import_playbook, so the name is the short one.
- name: Run revoke
  import_playbook: kubekeel.cluster.revoke
