---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: prepare
    _node_accepts: [prepare, site, upgrade, restore]

- name: Prepare
  ansible.builtin.include_tasks: _prepare.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'reachable')
