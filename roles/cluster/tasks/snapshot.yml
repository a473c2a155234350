---
- name: Export the token
  kubekeel.cluster.credentials:
    server_token: "{{ _survey_plan.plan.given.token_dest is defined }}"
    server_token_dest: "{{ _survey_plan.plan.given.token_dest | default(omit) }}"
    token_is_known: "{{ keel_token is defined }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  no_log: true
  failed_when: false
  register: _cluster_export

- name: Take and verify the snapshot
  kubekeel.cluster.snapshot:
    dest: "{{ _survey_plan.plan.given.snapshot_dest | default(omit) }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_snapshot
