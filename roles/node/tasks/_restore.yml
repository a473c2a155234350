---
- name: Make sure that the restore is {{ node_restore_state }}
  kubekeel.cluster.restore:
    state: "{{ node_restore_state }}"
    roles: "{{ _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
    epoch: "{{ lookup('kubekeel.cluster.run', 'staged').epoch if node_restore_state == 'stopped' else omit }}"
  register: _node_restore
