---
# Prove that keel_snapshot restores, beside the cluster or on a blank host.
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
        survey_operation: verify_backup

- name: Prove a backup
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'founder') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Open the snapshot
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _verify_backup
        rolespec_validate: false

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: verify_backup
