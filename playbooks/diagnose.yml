---
# Fetch one archive of the hosts' logs and state, without secrets, to keel_diagnose_dest.
- name: Survey the hosts
  hosts: all
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Survey and plan
      ansible.builtin.import_role:
        name: kubekeel.cluster.survey
        tasks_from: _survey
        rolespec_validate: false
      vars:
        survey_operation: diagnose

- name: Gather the logs and state
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Gather
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _diagnose
        rolespec_validate: false

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: diagnose
