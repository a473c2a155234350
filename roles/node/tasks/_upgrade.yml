---
- name: Restart and check health, with the new {{ node_component }}
  kubekeel.cluster.join:
    urls: "{{ _survey_plan.plan.join_urls }}"
    component: "{{ node_component }}"
    version: "{{ _survey_plan.plan.versions['etcd' if node_component == 'etcd' else 'kubernetes'] }}"
