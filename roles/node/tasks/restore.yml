---
- name: Make sure that the restore is {{ node_restore_state }}
  kubekeel.cluster.restore:
    state: "{{ node_restore_state }}"
    roles: "{{ _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    epoch: "{{ lookup('kubekeel.cluster.run', 'staged').epoch if node_restore_state == 'stopped' else omit }}"
  register: _node_restore
