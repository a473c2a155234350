---
- name: Take the turn of {{ node_turn }}
  ansible.builtin.include_tasks:
    file: "{{ _node_step }}"
    apply:
      any_errors_fatal: true
  when: inventory_hostname == node_turn
