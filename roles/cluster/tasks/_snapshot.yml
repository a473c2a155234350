---
- name: Export the token
  kubekeel.cluster.credentials:
    server_token: "{{ _survey_plan.plan.given.token_dest is defined }}"
    server_token_dest: "{{ _survey_plan.plan.given.token_dest | default(omit) }}"
    token: "{{ lookup('kubekeel.cluster.run', 'secret', 'token') or omit }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  no_log: true
  failed_when: false
  register: _cluster_export

- name: Take and verify the snapshot
  kubekeel.cluster.snapshot:
    dest: "{{ _survey_plan.plan.given.snapshot_dest | default(omit) }}"
    known_token_id: "{{ _cluster_export.known_token_id | default(omit) }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_snapshot
  when: _survey_plan.plan.given.snapshot_action | default('create') == 'create'

- name: List the snapshots
  kubekeel.cluster.snapshot:
    state: listed
  delegate_to: "{{ cluster_server }}"
  loop: "{{ lookup('kubekeel.cluster.run', 'servers_to_list') }}"
  loop_control:
    loop_var: cluster_server
  run_once: true # noqa: run-once[task]
  register: _cluster_snapshots
