---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: verify_backup

- name: Prove a backup
  ansible.builtin.include_tasks: _verify_backup.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'founder')
