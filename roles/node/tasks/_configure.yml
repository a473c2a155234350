---
- name: Apply the settings{{ ' that need no restart' if node_defer else ', restart and check health' }}
  kubekeel.cluster.join:
    follow: true
    drain_timeout: "{{ _survey_host.host.given.drain_timeout | default(omit) }}"
    drain_discard: "{{ _survey_host.host.given.drain_discard | default(omit) }}"
    health_timeout: "{{ _survey_host.host.given.health_timeout | default(omit) }}"
    roles: "{{ _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
    urls: "{{ _survey_plan.plan.join_urls }}"
    exclusive: "{{ _survey_plan.plan.whole }}"
    defer: "{{ node_defer }}"
    rehearsal: "{{ lookup('kubekeel.cluster.run', 'shared_settings_check') or omit }}"
    s3_access_key: "{{ lookup('kubekeel.cluster.run', 'server_secret', 's3_access_key') or omit }}"
    s3_secret_key: "{{ lookup('kubekeel.cluster.run', 'server_secret', 's3_secret_key') or omit }}"
  register: _node_refresh
