---
- name: Record the result for AWX
  ansible.builtin.set_stats:
    data:
      kubekeel: "{{ lookup('kubekeel.cluster.run', 'summary', report_playbook) }}"
    aggregate: false
  run_once: true # noqa: run-once[task]

- name: Summary
  ansible.builtin.debug:
    msg: "{{ _report_result.summary }}"
  vars:
    _report_result: "{{ lookup('kubekeel.cluster.run', 'summary', report_playbook) }}"
  failed_when: _report_result.failed
  run_once: true # noqa: run-once[task]
