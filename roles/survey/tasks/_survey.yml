---
- name: Check the tags
  ansible.builtin.import_tasks: _tags.yml

- name: Survey the hosts
  kubekeel.cluster.survey:
    operation: "{{ survey_operation }}"

- name: Survey the servers outside this run
  kubekeel.cluster.survey:
    operation: "{{ survey_operation }}"
    host: "{{ survey_server }}"
  delegate_to: "{{ survey_server }}"
  loop: "{{ lookup('kubekeel.cluster.run', 'excluded_servers') }}"
  loop_control:
    loop_var: survey_server
  run_once: true # noqa: run-once[task]

- name: Check the input and plan the run
  kubekeel.cluster.plan:
    operation: "{{ survey_operation }}"
    defer_refusal: true
    keep: "{{ _survey_keep | default(false) }}"
  run_once: true # noqa: run-once[task]
  register: _survey_plan

# A task that runs once would fail the play's first host, whichever that is. Without a refusal, once is enough.
- name: Stop, if the run is refused
  ansible.builtin.fail:
    msg: "{{ _survey_plan.refusal if inventory_hostname == _survey_plan.at_fault[0] else _survey_see_first }}"
  vars:
    _survey_see_first: The run is refused. The message for {{ _survey_plan.at_fault[0] }} says why.
  when: inventory_hostname in _survey_plan.at_fault | default([])
  run_once: "{{ _survey_plan.refusal is not defined }}" # noqa: run-once[task]
  any_errors_fatal: true
