---
- name: Get the tokens to join with
  kubekeel.cluster.credentials:
    from_run: fetch_tokens
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
  no_log: true
  failed_when: false
  register: _node_secrets

- name: Check that there are tokens
  ansible.builtin.assert:
    that: _node_secrets.msg is not defined
    fail_msg: "{{ _node_secrets.msg | default('-') }}"
    quiet: true
  run_once: true # noqa: run-once[task]
