---
# Plans _cluster_operation, unless the role survey has left a plan for one of _cluster_accepts.
- name: Check the play, and look for a plan
  kubekeel.cluster._entry_point:
    accepts: "{{ _cluster_accepts }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_entry

- name: Survey and plan
  ansible.builtin.include_role:
    name: kubekeel.cluster.survey
    tasks_from: _survey
    rolespec_validate: false
  vars:
    survey_operation: "{{ _cluster_operation }}"
  when: not _cluster_entry.has_plan
