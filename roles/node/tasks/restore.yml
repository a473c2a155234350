---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: "{{ 'site' if node_restore_state == 'finished' else 'restore' }}"
    _node_accepts: ["{{ _node_operation }}"]

- name: Stop nothing before the snapshot is verified
  ansible.builtin.include_tasks: _choose_and_stage.yml
  when:
    - node_restore_state == 'stopped'
    - not _node_entry.has_plan

- name: Take the step
  ansible.builtin.include_tasks:
    file: _restore.yml
    apply:
      any_errors_fatal: true
  vars:
    _node_kind: "{{ lookup('kubekeel.cluster.run', 'restore_step_hosts', node_restore_state) }}"
  when: lookup('kubekeel.cluster.run', 'is_among', _node_kind)
