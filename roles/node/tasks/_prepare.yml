---
- name: Install packages and binaries
  kubekeel.cluster.prepare:
    # A host on standby may be told to join in any role.
    roles: "{{ ['server'] if node_standby and _node_is_blank else _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') | combine(node_versions) }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
    standby: "{{ node_standby }}"
    survey: "{{ omit if node_resurvey else _survey_host.host.survey }}"
  vars:
    _node_is_blank: "{{ not _survey_host.host.survey.membership.cluster_id }}"
