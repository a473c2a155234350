---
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
        survey_operation: reboot

- name: See what the drains would lose
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Check the drains
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _check_drains
        rolespec_validate: false
      vars:
        node_drain_for: reboot

- name: Reboot the nodes in turn
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'joined') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: 1
  tasks:
    - name: Reboot
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _reboot
        rolespec_validate: false

- name: Finish
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: reboot
