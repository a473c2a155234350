---
# Runs _node_step on the hosts of _node_kind.
- name: First the servers
  ansible.builtin.import_tasks: _in_turn.yml

- name: Then the agents, together
  ansible.builtin.include_tasks: "{{ _node_step }}"
  when: lookup('kubekeel.cluster.run', 'is_among', _node_kind ~ ' agents')
