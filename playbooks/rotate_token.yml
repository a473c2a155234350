---
# Replace the server token with keel_new_token.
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
        survey_operation: rotate_token

- name: Rotate
  ansible.builtin.import_playbook: parts/rotation.yml
  vars:
    cluster_rotation_parts: [token]
