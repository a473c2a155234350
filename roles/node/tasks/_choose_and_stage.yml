---
- name: Compare the surviving etcd members
  ansible.builtin.include_tasks:
    file: _restore.yml
    apply:
      any_errors_fatal: true
  vars:
    node_restore_state: examined
  when:
    - not lookup('kubekeel.cluster.run', 'has_kept_plan', ['restore'])
    - lookup('kubekeel.cluster.run', 'is_among', 'survivors')

- name: Verify the snapshot
  ansible.builtin.include_tasks:
    file: _stage.yml
    apply:
      any_errors_fatal: true
  when: lookup('kubekeel.cluster.run', 'is_among', 'restoring')

- name: Verify it with the programs of its own versions
  ansible.builtin.include_tasks:
    file: _stage_again.yml
    apply:
      any_errors_fatal: true
  when: lookup('kubekeel.cluster.run', 'is_lacking')
