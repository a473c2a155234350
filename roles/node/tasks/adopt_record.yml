---
- name: Survey and plan
  ansible.builtin.import_tasks: _gather.yml
  vars:
    _node_operation: adopt

- name: Record
  ansible.builtin.include_tasks: _adopt_record.yml
  when: lookup('kubekeel.cluster.run', 'is_among', 'adoption_recorder')
