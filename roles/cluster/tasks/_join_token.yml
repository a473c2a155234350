---
- name: Create the join token
  kubekeel.cluster.credentials:
    join_token: "{{ _cluster_request.join_token | default(omit) }}"
    join_token_dest: "{{ _cluster_request.join_token_dest | default(omit) }}"
    server_token: "{{ _cluster_request.server_token | default(omit) }}"
    pinned_server_token_dest: "{{ _cluster_request.pinned_server_token_dest | default(omit) }}"
    ttl: "{{ _cluster_request.ttl | default(omit) }}"
  vars:
    _cluster_request: "{{ lookup('kubekeel.cluster.run', 'join_token_request') }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  when: _cluster_request.create
  run_once: true # noqa: run-once[task]
  no_log: true
  failed_when: false
  register: _cluster_export

- name: List the join tokens, or revoke one
  kubekeel.cluster.join_token:
    revoke: "{{ lookup('kubekeel.cluster.run', 'join_token_request').revoke | default(omit) }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_tokens
