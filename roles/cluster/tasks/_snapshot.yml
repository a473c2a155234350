---
- name: Export the token
  kubekeel.cluster.credentials:
    from_run: export_token
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
  no_log: true
  failed_when: false
  register: _cluster_export

- name: Take and verify the snapshot
  kubekeel.cluster.snapshot:
    from_run: take_snapshot
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]

- name: List the snapshots
  kubekeel.cluster.snapshot:
    from_run: list_snapshots
  delegate_to: "{{ cluster_server }}"
  loop: "{{ lookup('kubekeel.cluster.run', 'names', 'servers_to_list') }}"
  loop_control:
    loop_var: cluster_server
  run_once: true # noqa: run-once[task]
