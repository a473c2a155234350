---
# End the credentials in keel_revoke.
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
        survey_operation: revoke

- name: Revoke
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Revoke
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _revoke
        rolespec_validate: false

- name: Enforce the revocations
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'enforcing') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Enforce
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _enforce
        rolespec_validate: false

- name: Finish
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Verify
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _verify_revocations
        rolespec_validate: false

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: revoke
