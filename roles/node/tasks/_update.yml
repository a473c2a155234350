---
- name: Apply the cluster's record, restart and check health
  kubekeel.cluster.join:
    urls: "{{ _survey_plan.plan.join_urls }}"
    renew: "{{ node_renew }}"
    rehearsal: "{{ _cluster_rotation.rehearsal | default(_cluster_upgrade.rehearsal) | default(omit) }}"
