---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove the lab
      ansible.builtin.command:
        argv: ["{{ playbook_dir }}/../lab/lab", down]
      changed_when: true
