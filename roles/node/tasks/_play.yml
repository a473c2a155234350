---
- name: Take the servers in turn
  ansible.builtin.include_tasks: _in_turn.yml
  vars:
    _node_step: "{{ node_play.file }}"
    _node_kind: "{{ node_play.kind }}"
  when: node_play.in_turn

- name: "{{ node_play.name }}"
  ansible.builtin.include_tasks: "{{ node_play.file }}"
  vars:
    _node_kind: "{{ node_play.kind }}"
  when:
    - not node_play.in_turn
    - lookup('kubekeel.cluster.run', 'is_among', node_play.kind)
