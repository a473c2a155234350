---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: site
    _node_accepts: [site, reset, remove_node]

- name: Move the snapshots of former servers
  ansible.builtin.include_tasks: _move_snapshots.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'parting')
