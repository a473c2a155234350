---
- name: "Take the adoption's step: {{ _node_adoption }}"
  kubekeel.cluster.adoption:
    state: "{{ _node_adoption }}"
    health_timeout: "{{ _survey_host.host.given.health_timeout | default(omit) }}"
