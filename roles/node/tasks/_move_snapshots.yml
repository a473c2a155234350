---
- name: List the snapshots that must outlive this server
  kubekeel.cluster.snapshot_move:
    state: "{{ 'listed' if lookup('kubekeel.cluster.run', 'snapshot_keeper') else 'staying' }}"
  register: _node_snapshots

- name: Move them to a server that stays
  ansible.builtin.include_tasks: _carry_snapshots.yml
  when:
    - _node_snapshots.snapshots | length > 0
    - lookup('kubekeel.cluster.run', 'snapshot_keeper') | length > 0
