---
# Run keel_maintenance_tasks on each node, while it is out of service.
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
        survey_operation: maintain

- name: See how far an earlier run has come
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Ask
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _maintenance_progress
        rolespec_validate: false

    - name: Check the drains
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _check_drains
        rolespec_validate: false
      vars:
        node_drain_for: maintain

- name: Maintain servers in turn, and agents in batches
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'unmaintained') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: "{{ lookup('kubekeel.cluster.run', 'maintenance_batches') }}"
  # Unlike any_errors_fatal, this lets the rest of a batch finish.
  max_fail_percentage: 0
  tasks:
    - name: Maintain
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _maintain
        rolespec_validate: false

- name: Finish
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: End the maintenance
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _maintenance_finish
        rolespec_validate: false

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: maintain
