---
# A generated token would be in no credential, and every later job would be refused.
- name: Check the credential
  hosts: all
  gather_facts: false
  tasks:
    - name: Check that it has a new token
      ansible.builtin.assert:
        that: keel_new_token | default('', true) | trim | length > 0
        fail_msg: >-
          The credential has no new server token. Nothing was changed.
          Save one from openssl rand -hex 24 in a new file, and add it to the credential.
        quiet: true
      run_once: true # noqa: run-once[task]
