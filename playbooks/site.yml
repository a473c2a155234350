---
# Create, grow, reconfigure and heal the cluster.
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
        survey_operation: site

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

- name: Found the cluster, if there is none
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'founder') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Found
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _found
        rolespec_validate: false

- name: Compare the nodes with their settings
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'joined') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Compare
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _configure
        rolespec_validate: false
      vars:
        node_defer: true

- name: Restart servers in turn
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'pending servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: 1
  tasks:
    - name: Restart
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _configure
        rolespec_validate: false

- name: Join new nodes, and restart agents
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'joining') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Join
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _join
        rolespec_validate: false

- name: End a restore, if there is one
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'restored') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: End
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _restore
        rolespec_validate: false
      vars:
        node_restore_state: finished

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

- name: Finish
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Configure the cluster
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _configure
        rolespec_validate: false

    - name: Export the credentials
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _export
        rolespec_validate: false
      vars:
        cluster_access: "{{ _cluster_config.access | default({}) }}"

    - name: Try the nodes
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _check
        rolespec_validate: false
      when: lookup('kubekeel.cluster.run', 'is_untried')

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: site
