---
- name: Survey and plan
  ansible.builtin.import_tasks: _survey.yml

- name: Keep the plan for the other roles' entry points
  ansible.builtin.set_fact:
    _survey_kept: "{{ _survey_plan.id }}"
  run_once: true # noqa: run-once[task]
