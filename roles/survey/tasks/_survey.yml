---
- name: Survey the hosts
  kubekeel.cluster.survey:
    operation: "{{ survey_operation }}"
  register: _survey_host

- name: Survey the servers outside this run
  kubekeel.cluster.survey:
    operation: "{{ survey_operation }}"
    host: "{{ survey_server }}"
  delegate_to: "{{ survey_server }}"
  loop: "{{ lookup('kubekeel.cluster.run', 'excluded_servers') }}"
  loop_control:
    loop_var: survey_server
  run_once: true # noqa: run-once[task]
  register: _survey_excluded

- name: Check the input and plan the run
  kubekeel.cluster.plan:
    operation: "{{ survey_operation }}"
  run_once: true # noqa: run-once[task]
  register: _survey_plan
