---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: site

# With a plan of their own, operators choose the hosts too.
- name: Join
  ansible.builtin.include_tasks: _join.yml
  vars:
    _node_kind: "{{ 'reachable' if lookup('kubekeel.cluster.run', 'has_kept_plan', ['site']) else 'joining' }}"
  when: lookup('kubekeel.cluster.run', 'is_among', _node_kind)

- name: Move the snapshots that must stay
  ansible.builtin.include_tasks: _move_snapshots.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'parting')
