---
# Write the administrator's kubeconfig and, with keel_token_dest, the server token. Or list the credentials.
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
        survey_operation: kubeconfig

- name: Export the credentials
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'exporting') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Export the credentials
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _export
        rolespec_validate: false
      vars:
        cluster_export_is_change: true

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: kubeconfig

- name: List the credentials
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'listing') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: List
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _credentials
        rolespec_validate: false

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: kubeconfig
