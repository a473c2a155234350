---
# Replace every node's certificates and keys now.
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
        survey_operation: renew_certs

- name: Renew the servers in turn
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'joined servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: 1
  tasks:
    - name: Renew
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _update
        rolespec_validate: false
      vars:
        node_renew: true

- name: Renew the agents
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'joined agents') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Renew
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _update
        rolespec_validate: false
      vars:
        node_renew: true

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
        report_playbook: renew_certs
