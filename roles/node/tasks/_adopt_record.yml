---
- name: Get the key of etcd's CA from an etcd host
  kubekeel.cluster.adoption:
    state: etcd_key
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'etcd_key_holder') or inventory_hostname }}"
  when: lookup('kubekeel.cluster.run', 'etcd_key_holder') | length > 0
  no_log: true
  failed_when: false
  register: _node_etcd_key

- name: Check that there is a key
  ansible.builtin.assert:
    that: _node_etcd_key.msg is not defined
    fail_msg: "{{ _node_etcd_key.msg | default('-') }}"
    quiet: true

- name: Save a snapshot, and write the bootstrap record
  kubekeel.cluster.adoption:
    state: recorded
    cluster: "{{ lookup('kubekeel.cluster.run', 'adoption_cluster') }}"
    etcd_ca: "{{ _node_etcd_key.etcd_ca | default(omit) }}"
    token: "{{ lookup('kubekeel.cluster.run', 'secret', 'token') or omit }}"
    health_timeout: "{{ _survey_host.host.given.health_timeout | default(omit) }}"
    roles: "{{ _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    private_settings: "{{ _node_private | to_json if _node_private else omit }}"
