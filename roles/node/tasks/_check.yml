---
- name: Try the node's services, pod network, a Service and DNS
  kubekeel.cluster.node_check:
    health_timeout: "{{ _survey_host.host.given.health_timeout | default(omit) }}"
