---
- name: Install etcd and the API server, to read the snapshot with
  kubekeel.cluster.prepare:
    from_run: install_readers

- name: Ask the hosts what has been retired or revoked
  kubekeel.cluster.restore:
    from_run: recall
  delegate_to: "{{ node_witness }}"
  loop: "{{ lookup('kubekeel.cluster.run', 'names', 'witnesses') }}"
  loop_control:
    loop_var: node_witness
  no_log: true
  failed_when: false
  register: _node_secrets

- name: Verify the snapshot, the token and the free disk
  kubekeel.cluster.restore:
    from_run: stage
