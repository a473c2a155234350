---
- name: Apply the cluster's record, restart and check health
  kubekeel.cluster.join:
    urls: "{{ _survey_plan.plan.join_urls }}"
    renew: "{{ node_renew }}"
    rehearsal: "{{ lookup('kubekeel.cluster.run', 'remaining_steps') or omit }}"
  register: _node_update
