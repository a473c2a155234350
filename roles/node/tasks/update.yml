---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: operate
    _node_accepts: [operate, site, renew_certs, rotation, rotate_token, upgrade]

- name: Update
  ansible.builtin.import_tasks: _rolling.yml
  vars:
    _node_step: _update.yml
    _node_kind: reachable
