---
- name: Survey, plan, and keep the plan for the other roles' entry points
  ansible.builtin.import_tasks: _survey.yml
  vars:
    _survey_keep: true
