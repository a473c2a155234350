---
- name: Wait for the nodes, and apply labels, CoreDNS, manifests and charts
  kubekeel.cluster.cluster_config:
    nodes: "{{ lookup('kubekeel.cluster.run', 'marks') }}"
    manifests: "{{ lookup('kubekeel.cluster.run', 'manifests') | to_json if _cluster_has_manifests else omit }}"
    charts: "{{ _cluster_charts.charts | default(omit) }}"
    chart_settings: "{{ _cluster_charts.settings | default(omit) }}"
  vars:
    _cluster_charts: "{{ lookup('kubekeel.cluster.run', 'charts') }}"
    _cluster_has_manifests: "{{ _survey_plan.plan.given.manifests | default([]) | length > 0 }}"
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'coordinator') or inventory_hostname }}"
  when: lookup('kubekeel.cluster.run', 'coordinator') | length > 0
  run_once: true # noqa: run-once[task]
  register: _cluster_config
