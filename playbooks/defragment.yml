---
# Compact and defragment etcd, and end an alarm that no longer holds.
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
        survey_operation: defragment

- name: Defragment etcd
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Defragment
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _defragment
        rolespec_validate: false

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: defragment
