---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: reset
    _node_accepts: [reset, remove_node]

- name: Move the snapshots that must stay
  ansible.builtin.include_tasks: _move_snapshots.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'parting')

- name: Reset
  ansible.builtin.include_tasks: _reset.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'reachable')
