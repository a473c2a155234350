---
# The task that writes credentials has no_log, which would hide its error.
- name: Check that the credentials were written
  ansible.builtin.assert:
    that: _cluster_export.msg is not defined
    fail_msg: "{{ _cluster_export.msg | default('-') }}"
    quiet: true
  run_once: true # noqa: run-once[task]
