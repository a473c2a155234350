---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: restore

- name: Tell what joining would do
  ansible.builtin.include_tasks: _rejoin.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'reachable')
