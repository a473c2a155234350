---
# One include for each, because a loop would go on after a refusal.
- name: Claim the servers
  ansible.builtin.include_tasks: claim.yml
  loop: "{{ _survey_plan.plan.claims }}"
  loop_control:
    loop_var: node_claimed

- name: Found the cluster
  kubekeel.cluster.bootstrap:
    roles: "{{ _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
    token: "{{ keel_token | default(omit) }}"
    server_ca: "{{ keel_server_ca | default(omit) }}"
    client_ca: "{{ keel_client_ca | default(omit) }}"
    front_proxy_ca: "{{ keel_front_proxy_ca | default(omit) }}"
    etcd_ca: "{{ keel_etcd_ca | default(omit) }}"
    ca_passphrase: "{{ keel_ca_passphrase | default(omit) }}"
    whole_node: false
  register: _node_founding
