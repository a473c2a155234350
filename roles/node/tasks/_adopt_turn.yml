---
- name: Get the tokens
  ansible.builtin.import_tasks: _tokens.yml
  vars:
    _node_kind: "{{ node_adoption_hosts }}"

- name: "Put our services in the place of kubeadm's: {{ node_adoption }}"
  kubekeel.cluster.adoption:
    state: "{{ node_adoption }}"
    urls: "{{ _survey_plan.plan.join_urls }}"
    token: "{{ lookup('kubekeel.cluster.run', 'token_to_join_with') }}"
    health_timeout: "{{ _survey_host.host.given.health_timeout | default(omit) }}"
    roles: "{{ _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
    s3_access_key: "{{ lookup('kubekeel.cluster.run', 'server_secret', 's3_access_key') or omit }}"
    s3_secret_key: "{{ lookup('kubekeel.cluster.run', 'server_secret', 's3_secret_key') or omit }}"
