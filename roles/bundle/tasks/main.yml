---
- name: Gather
  ansible.builtin.import_tasks: _main.yml
