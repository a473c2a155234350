---
- name: Record the result for AWX
  ansible.builtin.set_stats:
    data:
      kubekeel: "{{ lookup('kubekeel.cluster.run', 'summary', report_playbook) }}"
    aggregate: false
  run_once: true # noqa: run-once[task]

- name: Summary
  ansible.builtin.debug:
    msg: "{{ lookup('kubekeel.cluster.run', 'summary', report_playbook).summary }}"
  run_once: true # noqa: run-once[task]

# Ansible prints a failed task's message twice, so the summary has a task of its own. A host that has failed fails the
# run already.
- name: Check that the summary names no failure
  ansible.builtin.assert:
    that: _report_has_lost_hosts or not lookup('kubekeel.cluster.run', 'summary', report_playbook).failed
    fail_msg: See the summary above.
    quiet: true
  vars:
    _report_has_lost_hosts: "{{ ansible_play_hosts | length < ansible_play_hosts_all | length }}"
  run_once: true # noqa: run-once[task]
