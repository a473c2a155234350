---
- name: Look at the cluster
  kubekeel.cluster.cluster_info:
    surveyed: "{{ lookup('kubekeel.cluster.run', 'memberships') }}"
    absent: "{{ lookup('kubekeel.cluster.run', 'absentees') }}"
    unasked: "{{ lookup('kubekeel.cluster.run', 'unasked') }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_status
