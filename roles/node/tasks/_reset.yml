---
- name: Stop the services and delete the node's data
  kubekeel.cluster.reset:
    confirm: "{{ _survey_host.host.given.confirm | default(_survey_plan.plan.given.confirm) | default(omit) }}"
