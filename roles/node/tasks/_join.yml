---
- name: Get the tokens to join with
  kubekeel.cluster.credentials:
    server_token: true
    join_token: "{{ _node_request.join_token }}"
    nodes: "{{ _node_request.nodes }}"
    ttl: "{{ _node_request.ttl }}"
  vars:
    _node_request: "{{ lookup('kubekeel.cluster.run', 'agent_token', _node_kind | default('reachable')) }}"
  delegate_to: "{{ _survey_plan.plan.coordinator or inventory_hostname }}"
  when: _survey_plan.plan.coordinator | length > 0
  run_once: true # noqa: run-once[task]
  no_log: true
  failed_when: false
  register: _node_tokens

- name: Check that there are tokens
  ansible.builtin.assert:
    that: _node_tokens.msg is not defined
    fail_msg: "{{ _node_tokens.msg | default('-') }}"
    quiet: true
  run_once: true # noqa: run-once[task]

- name: Join the cluster
  kubekeel.cluster.join:
    follow: true
    drain_timeout: "{{ _survey_host.host.given.drain_timeout | default(omit) }}"
    health_timeout: "{{ _survey_host.host.given.health_timeout | default(omit) }}"
    roles: "{{ _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
    urls: "{{ lookup('kubekeel.cluster.run', 'urls_to_join_at') }}"
    exclusive: "{{ _survey_plan.plan.whole }}"
    token: "{{ lookup('kubekeel.cluster.run', 'token_to_join_with') or omit }}"
    epoch: "{{ _survey_plan.plan.epoch }}"
    rehearsal: "{{ lookup('kubekeel.cluster.run', 'shared_settings_check') or omit }}"
    s3_access_key: "{{ lookup('kubekeel.cluster.run', 'server_secret', 's3_access_key') or omit }}"
    s3_secret_key: "{{ lookup('kubekeel.cluster.run', 'server_secret', 's3_secret_key') or omit }}"
