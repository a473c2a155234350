---
- name: Stop the API server
  kubekeel.cluster.reset:
    confirm: "{{ _survey_host.host.given.confirm | default(omit) }}"
    state: leaving
