---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: site

- name: Apply the settings that need no restart
  ansible.builtin.include_tasks: _compare.yml
  when:
    - node_defer | bool
    - lookup('kubekeel.cluster.run', 'is_among', 'reachable')

- name: Apply all settings
  ansible.builtin.import_tasks: _rolling.yml
  vars:
    _node_step: _configure.yml
    _node_kind: reachable
  when: not node_defer | bool
