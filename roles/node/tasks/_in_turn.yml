---
# Runs _node_step on the servers of _node_kind, one at a time. A role cannot set serial, and throttle goes on after
# a failure.
- name: Take the servers in turn
  ansible.builtin.include_tasks: _turn.yml
  loop: "{{ lookup('kubekeel.cluster.run', 'turns', _node_kind) }}"
  loop_control:
    loop_var: node_turn
