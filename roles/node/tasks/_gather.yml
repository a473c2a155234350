---
# Plans _node_operation, unless the role survey has left a plan for one of _node_accepts.
# That list is by default the operation alone.
- name: Survey and plan
  ansible.builtin.include_role:
    name: kubekeel.cluster.survey
    tasks_from: _survey
    rolespec_validate: false
  vars:
    survey_operation: "{{ _node_operation }}"
  when: not lookup('kubekeel.cluster.run', 'has_kept_plan', _node_accepts | default([_node_operation]))

- name: Go on without the hosts that are unreachable
  ansible.builtin.fail:
    msg: >-
      {{ inventory_hostname }} did not answer ({{ lookup('kubekeel.cluster.run', 'silence') }}), and was not changed.
      Run again when it is back or, if it is lost, run remove_node.
  when: lookup('kubekeel.cluster.run', 'is_among', 'unreachable')
