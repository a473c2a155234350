---
- name: Compact, and defragment the members in turn
  kubekeel.cluster.defragment:
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_defragment
