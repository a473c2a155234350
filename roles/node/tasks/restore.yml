---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: "{{ 'site' if node_restore_state == 'finished' else 'restore' }}"

- name: Stop nothing before the snapshot is verified
  ansible.builtin.include_tasks: _choose_and_stage.yml
  when:
    - node_restore_state == 'stopped'
    - not lookup('kubekeel.cluster.run', 'has_kept_plan', ['restore'])

- name: Take the step
  ansible.builtin.include_tasks:
    file: _restore.yml
    apply:
      any_errors_fatal: true
  when: lookup('kubekeel.cluster.run', 'is_among', 'of_restore_step')
