---
- name: Install packages and binaries
  kubekeel.cluster.prepare:
    roles: "{{ lookup('kubekeel.cluster.run', 'roles_to_prepare') }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') | combine(node_versions) }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
    standby: "{{ node_standby }}"
    survey: "{{ omit if node_resurvey else _survey_host.host.survey }}"
  register: _node_prepared
