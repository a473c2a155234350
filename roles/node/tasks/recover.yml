---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: recover

- name: Recover a namespace
  ansible.builtin.include_tasks: _recover.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'founder')
