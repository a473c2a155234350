---
- name: Restart and check health, with the new {{ node_component }}
  kubekeel.cluster.join:
    health_timeout: "{{ _survey_host.host.given.health_timeout | default(omit) }}"
    urls: "{{ _survey_plan.plan.join_urls }}"
    component: "{{ node_component }}"
    version: "{{ lookup('kubekeel.cluster.run', 'target_version', node_component) }}"
    runtime: "{{ lookup('kubekeel.cluster.run', 'target_runtime') }}"
