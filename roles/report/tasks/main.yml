---
- name: Summary
  ansible.builtin.debug:
    msg: "{{ _report_summary.lines }}"
  vars:
    _report_summary: "{{ lookup('kubekeel.cluster.run', 'summary', report_playbook) }}"
  failed_when: _report_summary.failed
  run_once: true # noqa: run-once[task]
