---
- name: Claim {{ node_claimed }}
  kubekeel.cluster.claim:
    founder: "{{ _survey_plan.plan.founder_label }}"
  delegate_to: "{{ node_claimed }}"
