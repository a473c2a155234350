---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _cluster_operation: revoke

- name: Revoke
  ansible.builtin.import_tasks: _revoke.yml

- name: Enforce
  ansible.builtin.import_role:
    name: kubekeel.cluster.node
    tasks_from: _enforce
    rolespec_validate: false
  when: lookup('kubekeel.cluster.run', 'is_among', 'enforcing')

- name: Verify
  ansible.builtin.import_tasks: _verify_revocations.yml
