---
- name: Make sure that the nodes are {{ cluster_removal_state }}
  kubekeel.cluster.removal:
    nodes: "{{ lookup('kubekeel.cluster.run', 'leavers_with_volumes') }}"
    state: "{{ cluster_removal_state }}"
    drain_timeout: "{{ _survey_plan.plan.given.drain_timeout | default(omit) }}"
    drain_discard: "{{ lookup('kubekeel.cluster.run', 'leavers_discard') }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_removal
