---
- name: Look at the cluster, unless that has just been done
  ansible.builtin.include_role:
    name: kubekeel.cluster.cluster
    tasks_from: status
    rolespec_validate: false
  when:
    - report_playbook == 'status'
    - not lookup('kubekeel.cluster.run', 'can_report', report_playbook)

- name: Survey the hosts
  ansible.builtin.include_role:
    name: kubekeel.cluster.survey
    tasks_from: _survey
    rolespec_validate: false
  vars:
    survey_operation: report
  when:
    - report_playbook != 'status'
    - not lookup('kubekeel.cluster.run', 'can_report', report_playbook)

- name: Sum up
  ansible.builtin.import_tasks: _summary.yml
