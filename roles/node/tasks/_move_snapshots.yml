---
- name: List the snapshots that must outlive this server
  kubekeel.cluster.snapshot_move:
    from_run: list_held

- name: Move them to a server that stays
  ansible.builtin.include_tasks: _carry_snapshots.yml
  when: lookup('kubekeel.cluster.run', 'snapshots_to_move') | length > 0
