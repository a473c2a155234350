---
- name: Make sure that the upgrade is {{ cluster_upgrade_state }}
  kubekeel.cluster.upgrade:
    state: "{{ cluster_upgrade_state }}"
    settings: "{{ _survey_plan.plan.shared }}"
    nodes: "{{ lookup('kubekeel.cluster.run', 'node_names') }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_upgrade
