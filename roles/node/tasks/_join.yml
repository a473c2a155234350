---
- name: Get the tokens
  ansible.builtin.import_tasks: _tokens.yml

- name: Join the cluster
  kubekeel.cluster.join:
    follow: true
    drain_timeout: "{{ _survey_host.host.given.drain_timeout | default(omit) }}"
    drain_discard: "{{ _survey_host.host.given.drain_discard | default(omit) }}"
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
