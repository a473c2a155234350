---
- name: "Take the adoption's step: {{ node_adoption }}"
  kubekeel.cluster.adoption:
    state: "{{ node_adoption }}"
    health_timeout: "{{ _survey_host.host.given.health_timeout | default(omit) }}"
  register: _node_adoption
