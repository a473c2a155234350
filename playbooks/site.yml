---
# Create, grow, reconfigure and heal the cluster.
# The role node reads the plays between the first and the last from this file, and so they set no variables.
- name: Survey the hosts
  hosts: "{{ '!all' if _plays_are_skipped | default(false) else 'all' }}"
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
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'unprepared') }}"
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
  serial: 1
  tasks:
    - name: Found
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _found
        rolespec_validate: false

- name: Compare the nodes with their settings
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'uncompared') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Compare
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _compare
        rolespec_validate: false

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
        tasks_from: _end_restore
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

- name: Finish
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Configure the cluster, export the credentials, try the nodes and report
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _finish
        rolespec_validate: false
