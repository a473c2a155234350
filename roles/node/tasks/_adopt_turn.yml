---
- name: Get the tokens
  ansible.builtin.import_tasks: _tokens.yml
  vars:
    _node_kind: "{{ node_adoption_hosts }}"

- name: "Put our services in the place of kubeadm's: {{ node_adoption }}"
  kubekeel.cluster.adoption:
    from_run: adoption_turn
