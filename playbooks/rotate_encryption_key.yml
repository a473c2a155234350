---
# Replace the key that Secrets are encrypted with.
- name: Survey the hosts
  hosts: all
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Survey and plan
      ansible.builtin.import_role:
        name: kubekeel.cluster.survey
        tasks_from: _survey
        rolespec_validate: false
      vars:
        survey_operation: rotation

- name: Rotate
  ansible.builtin.import_playbook: parts/rotation.yml
  vars:
    cluster_rotation_parts: [encryption]
