---
# Install packages and binaries, and let blank hosts wait for /etc/kubekeel/join.yaml.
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
        survey_operation: prepare

- name: Prepare the hosts
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'reachable') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Prepare
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _prepare
        rolespec_validate: false
      vars:
        node_standby: true

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: prepare
