---
# For all nodes at once, so that no node is touched before a refusal.
- name: Make sure that no drain loses a pod or its data
  kubekeel.cluster.drain_check:
    nodes: "{{ _node_drains }}"
    pods_only: "{{ node_drain_for == 'upgrade' }}"
  vars:
    _node_drains: "{{ lookup('kubekeel.cluster.run', 'drains', node_drain_for) }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  when: _node_drains | length > 0
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
