---
- name: Stop the API server
  kubekeel.cluster.reset:
    confirm: "{{ _survey_host.host.given.confirm | default(_survey_plan.plan.given.confirm) | default(omit) }}"
    state: leaving
