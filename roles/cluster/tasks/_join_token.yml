---
- name: Create the join token
  kubekeel.cluster.credentials:
    join_token: "{{ not _cluster_for_server }}"
    server_token: "{{ _cluster_for_server }}"
    join_token_dest: "{{ omit if _cluster_for_server else _cluster_given.join_token_dest }}"
    pinned_server_token_dest: "{{ _cluster_given.join_token_dest if _cluster_for_server else omit }}"
    ttl: "{{ _cluster_given.join_token_ttl | default(omit) }}"
  vars:
    _cluster_given: "{{ _survey_plan.plan.given }}"
    _cluster_for_server: "{{ _cluster_given.join_token_role | default('agent') == 'server' }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  when: _cluster_given.join_token_action | default('create') == 'create'
  run_once: true # noqa: run-once[task]
  no_log: true
  failed_when: false
  register: _cluster_export

- name: List the join tokens, or revoke one
  kubekeel.cluster.join_token:
    revoke: "{{ _cluster_given.join_token_id | default('') if _cluster_revokes else omit }}"
  vars:
    _cluster_revokes: "{{ _cluster_given.join_token_action | default('') == 'revoke' }}"
    _cluster_given: "{{ _survey_plan.plan.given }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_tokens
