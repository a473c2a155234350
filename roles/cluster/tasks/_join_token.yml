---
- name: Create the join token
  kubekeel.cluster.credentials:
    from_run: create_join_token
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
  no_log: true
  failed_when: false
  register: _cluster_export

- name: List the join tokens, or revoke one
  kubekeel.cluster.join_token:
    from_run: list_join_tokens
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
