---
# One include for each, because a loop would go on after a refusal.
- name: Claim the servers
  ansible.builtin.include_tasks: _claim.yml
  loop: "{{ _survey_plan.plan.claims }}"
  loop_control:
    loop_var: node_claimed

- name: Found the cluster
  kubekeel.cluster.bootstrap:
    roles: "{{ _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
    token: "{{ lookup('kubekeel.cluster.run', 'secret', 'token') or omit }}"
    server_ca: "{{ lookup('kubekeel.cluster.run', 'secret', 'server_ca') or omit }}"
    client_ca: "{{ lookup('kubekeel.cluster.run', 'secret', 'client_ca') or omit }}"
    front_proxy_ca: "{{ lookup('kubekeel.cluster.run', 'secret', 'front_proxy_ca') or omit }}"
    etcd_ca: "{{ lookup('kubekeel.cluster.run', 'secret', 'etcd_ca') or omit }}"
    ca_passphrase: "{{ lookup('kubekeel.cluster.run', 'secret', 'ca_passphrase') or omit }}"
    whole_node: false
  register: _node_founding
