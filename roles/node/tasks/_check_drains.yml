---
# For all hosts of _node_kind at once, so that no node is touched before a refusal.
- name: Make sure that no drain loses a pod or its data
  kubekeel.cluster.drain_check:
    nodes: "{{ _node_drains }}"
    pods_only: "{{ _node_kind == 'old_kubelet' }}"
  vars:
    _node_drains: "{{ lookup('kubekeel.cluster.run', 'drains', _node_kind) }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  when: _node_drains | length > 0
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
