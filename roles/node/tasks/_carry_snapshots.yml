---
# A snapshot whose move fails stays where it is, and the summary says why.
- name: Fetch the snapshots
  kubekeel.cluster.snapshot_move:
    state: offered
    snapshot: "{{ node_snapshot }}"
  loop: "{{ _node_snapshots.snapshots }}"
  loop_control:
    loop_var: node_snapshot
  failed_when: false
  register: _node_snapshots_offered

- name: Store and verify them on the server
  kubekeel.cluster.snapshot_move:
    state: received
    offer: "{{ node_offer }}"
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'snapshot_keeper') }}"
  loop: "{{ _node_snapshots_offered.results | selectattr('offer', 'defined') | map(attribute='offer') }}"
  loop_control:
    loop_var: node_offer
    label: "{{ node_offer.name }}"
  failed_when: false
  register: _node_snapshots_received

- name: Delete those that have arrived
  kubekeel.cluster.snapshot_move:
    state: released
    offer: "{{ node_receipt.node_offer }}"
    sha256: "{{ node_receipt.sha256 | default(omit) }}"
  loop: "{{ _node_snapshots_received.results }}"
  loop_control:
    loop_var: node_receipt
    label: "{{ node_receipt.node_offer.name }}"
