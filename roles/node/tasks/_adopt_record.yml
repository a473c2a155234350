---
- name: Get the key of etcd's CA from an etcd host
  kubekeel.cluster.adoption:
    from_run: fetch_etcd_key
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate', 'etcd_key_holder') }}"
  no_log: true
  failed_when: false
  register: _node_secrets

- name: Check that there is a key
  ansible.builtin.assert:
    that: _node_secrets.msg is not defined
    fail_msg: "{{ _node_secrets.msg | default('-') }}"
    quiet: true

- name: Save a snapshot, and write the bootstrap record
  kubekeel.cluster.adoption:
    from_run: adoption_record
