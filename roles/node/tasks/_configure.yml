---
- name: Apply the settings{{ ' that need no restart' if node_defer else ', restart and check health' }}
  kubekeel.cluster.join:
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
    urls: "{{ _survey_plan.plan.join_urls }}"
    exclusive: "{{ _survey_plan.plan.whole }}"
    defer: "{{ node_defer }}"
    s3_access_key: "{{ omit if _node_is_agent else keel_s3_access_key | default(omit) }}"
    s3_secret_key: "{{ omit if _node_is_agent else keel_s3_secret_key | default(omit) }}"
  vars:
    _node_is_agent: "{{ _survey_host.host.roles == ['worker'] }}"
  register: _node_refresh
