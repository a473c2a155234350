---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Boot the hosts of the scenario's inventory
      ansible.builtin.command:
        argv:
          - "{{ playbook_dir }}/../lab/lab"
          - start
          - "{{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}/inventory.yml"
      changed_when: true
