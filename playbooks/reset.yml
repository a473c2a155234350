---
# Make the hosts blank again, given keel_confirm.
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
        survey_operation: reset

- name: Move the snapshots that must stay
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'parting') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Move
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _move_snapshots
        rolespec_validate: false

- name: Reset the hosts
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'reachable') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Reset
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _reset
        rolespec_validate: false

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: reset
