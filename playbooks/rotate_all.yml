---
# Replace the token, the CAs, the service-account key and the encryption key while the cluster serves.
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
        survey_operation: rotate_all

- name: Rotate
  ansible.builtin.import_playbook: parts/rotation.yml
