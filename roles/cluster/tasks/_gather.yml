---
# Plans _cluster_operation, unless the role survey has left a plan for one of _cluster_accepts.
# That list is by default the operation alone.
- name: Survey and plan
  ansible.builtin.include_role:
    name: kubekeel.cluster.survey
    tasks_from: _survey
    rolespec_validate: false
  vars:
    survey_operation: "{{ _cluster_operation }}"
  when: not lookup('kubekeel.cluster.run', 'has_kept_plan', _cluster_accepts | default([_cluster_operation]))
