---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: remove_node

- name: Leave
  ansible.builtin.include_tasks: _leave.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'leaving servers')
