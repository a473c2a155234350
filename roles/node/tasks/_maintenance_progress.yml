---
- name: Ask which nodes are done
  kubekeel.cluster.maintenance_progress:
    tasks: "{{ _survey_plan.plan.tasks_digest }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _node_progress
