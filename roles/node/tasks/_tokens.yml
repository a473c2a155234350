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
