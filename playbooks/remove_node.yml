---
# Take keel_nodes out of the cluster, given keel_confirm.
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
        survey_operation: remove_node

- name: Drain the nodes
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Drain
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _remove
        rolespec_validate: false
      vars:
        cluster_removal_state: drained

- name: Move clients to the other servers
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'leaving servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Leave
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _leave
        rolespec_validate: false

- name: Remove the nodes
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Remove
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _remove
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

- name: Clean the hosts that answer
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'leaving') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Reset
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _reset
        rolespec_validate: false

- name: Finish
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Clear
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _clear
        rolespec_validate: false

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
        report_playbook: remove_node
