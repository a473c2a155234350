---
# A snapshot whose move fails stays where it is, and the summary says why.
- name: Fetch the snapshots
  kubekeel.cluster.snapshot_move:
    from_run: offer
  loop: "{{ lookup('kubekeel.cluster.run', 'snapshots_to_move') }}"
  loop_control:
    loop_var: node_snapshot
  failed_when: false

- name: Store and verify them on the server
  kubekeel.cluster.snapshot_move:
    from_run: receive
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate', 'snapshot_keeper') }}"
  loop: "{{ lookup('kubekeel.cluster.run', 'snapshots_to_move') }}"
  loop_control:
    loop_var: node_snapshot
  failed_when: false

- name: Delete those that have arrived
  kubekeel.cluster.snapshot_move:
    from_run: release
  loop: "{{ lookup('kubekeel.cluster.run', 'snapshots_to_move') }}"
  loop_control:
    loop_var: node_snapshot
