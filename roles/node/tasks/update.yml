---
- name: Apply the cluster's record, restart and check health
  kubekeel.cluster.join:
    urls: "{{ _survey_plan.plan.join_urls }}"
    renew: "{{ node_renew }}"
