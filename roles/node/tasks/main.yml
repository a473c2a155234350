---
# This takes the steps of playbooks/site.yml in one play, all but the last, which the role cluster takes.
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: site
    _node_accepts: []

- name: Follow the playbook site
  ansible.builtin.include_tasks: _play.yml
  loop: "{{ lookup('kubekeel.cluster.run', 'plays_of_site') }}"
  loop_control:
    loop_var: node_play
    label: "{{ node_play.name }}"
