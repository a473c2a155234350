---
# Create, grow, reconfigure and heal the cluster.
# The tags charts, manifests and nodes pick its parts. plugins/plugin_utils/_tags.py says how.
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
      tags: &parts ["{{ lookup('kubekeel.cluster.run', 'tags_of_site') }}"]
      vars:
        survey_operation: "{{ lookup('kubekeel.cluster.run', 'operation_of_site') }}"
        _site_skips: "{{ lookup('kubekeel.cluster.run', 'skipped_parts') }}"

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
      tags: *parts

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
      tags: *parts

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
      tags: *parts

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
      tags: *parts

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
      tags: *parts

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
      tags: *parts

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
      tags: *parts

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
      tags: *parts
      vars:
        _site_skips: "{{ lookup('kubekeel.cluster.run', 'skipped_parts') }}"
