---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: operate
    _node_accepts: [operate, site]

- name: Try the node
  ansible.builtin.include_tasks: _check.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'reachable')
