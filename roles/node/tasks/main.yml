---
# The plays of the playbook site, in one play. The role cluster finishes it.
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: site
    _node_accepts: []

- name: Install packages and binaries
  ansible.builtin.include_tasks: _prepare.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'reachable')

- name: Found the cluster, if there is none
  ansible.builtin.include_tasks:
    file: _found.yml
    apply:
      any_errors_fatal: true
  when: lookup('kubekeel.cluster.run', 'is_among', 'founder')

- name: Apply the settings that need no restart
  ansible.builtin.include_tasks: _configure.yml
  vars:
    node_defer: true
  when: lookup('kubekeel.cluster.run', 'is_among', 'joined')

- name: Restart servers in turn
  ansible.builtin.import_tasks: _in_turn.yml
  vars:
    _node_step: _configure.yml
    _node_kind: pending
    node_defer: false

- name: Join new nodes, and restart agents
  ansible.builtin.include_tasks: _join.yml
  vars:
    _node_kind: joining
  when: lookup('kubekeel.cluster.run', 'is_among', 'joining')

- name: End a restore, if there is one
  ansible.builtin.include_tasks: _restore.yml
  vars:
    node_restore_state: finished
  when: lookup('kubekeel.cluster.run', 'is_among', 'restored')

- name: Move the snapshots that must stay
  ansible.builtin.include_tasks: _move_snapshots.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'parting')
