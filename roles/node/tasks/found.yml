---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: site

- name: Found the cluster, if there is none
  ansible.builtin.include_tasks:
    file: _found.yml
    apply:
      any_errors_fatal: true
  when: lookup('kubekeel.cluster.run', 'is_among', 'founder')
