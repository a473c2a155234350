---
- name: Check the play, and look for a plan
  kubekeel.cluster._entry_point:
    any_plan: true
  run_once: true # noqa: run-once[task]
  register: _report_entry

- name: Look at the cluster, unless that has just been done
  ansible.builtin.include_role:
    name: kubekeel.cluster.cluster
    tasks_from: status
    rolespec_validate: false
  when:
    - report_playbook == 'status'
    - not _report_entry.has_plan or _survey_plan.operation != 'status' or _cluster_status is not defined

- name: Survey the hosts
  ansible.builtin.include_role:
    name: kubekeel.cluster.survey
    tasks_from: _survey
    rolespec_validate: false
  vars:
    survey_operation: report
  when:
    - report_playbook != 'status'
    - not _report_entry.has_plan

- name: Sum up
  ansible.builtin.import_tasks: _summary.yml
