---
- name: Apply the cluster's record, restart and check health
  kubekeel.cluster.join:
    health_timeout: "{{ _survey_host.host.given.health_timeout | default(omit) }}"
    urls: "{{ _survey_plan.plan.join_urls }}"
    renew: "{{ node_renew }}"
    rehearsal: "{{ lookup('kubekeel.cluster.run', 'remaining_steps') or omit }}"
  register: _node_update
