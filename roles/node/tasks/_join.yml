---
- name: Get the tokens to join with
  kubekeel.cluster.credentials:
    server_token: true
    join_token: "{{ _node_agents | length > 0 }}"
    nodes: "{{ _node_agents }}"
    ttl: "{{ 900 + 30 * _node_agents | length }}"
  vars:
    _node_agents: "{{ lookup('kubekeel.cluster.run', 'agent_names') }}"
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
    roles: "{{ _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
    urls: "{{ _node_tokens.join_urls | default(_survey_plan.plan.join_urls) }}"
    exclusive: "{{ _survey_plan.plan.whole }}"
    token: "{{ _node_tokens[_node_token_kind] | default(keel_token) | default(omit) }}"
    epoch: "{{ _survey_plan.plan.epoch }}"
    s3_access_key: "{{ omit if _node_is_agent else keel_s3_access_key | default(omit) }}"
    s3_secret_key: "{{ omit if _node_is_agent else keel_s3_secret_key | default(omit) }}"
  vars:
    _node_is_agent: "{{ _survey_host.host.roles == ['worker'] }}"
    _node_token_kind: "{{ 'join_token' if _node_is_agent else 'pinned_server_token' }}"
