---
- name: Let the next maintenance start from the beginning, if all nodes are done
  kubekeel.cluster.maintenance_progress:
    tasks: "{{ _survey_plan.plan.tasks_digest }}"
    finish: "{{ lookup('kubekeel.cluster.run', 'maintenance_nodes') }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
