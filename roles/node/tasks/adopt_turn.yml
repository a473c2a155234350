---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: adopt

- name: Take over
  ansible.builtin.include_tasks: _adopt_turn.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'reachable')
