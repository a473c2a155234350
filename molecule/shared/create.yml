---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Read the scenario's inventory
      ansible.builtin.command:
        argv:
          - "{{ playbook_dir }}/../../.venv/bin/ansible-inventory"
          - --inventory={{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}/inventory.yml
          - --list
      environment:
        ANSIBLE_INVENTORY_UNPARSED_FAILED: "true"
      register: listing
      changed_when: false

    - name: Boot its hosts, each from the image that its lab_image names
      vars:
        inventory: "{{ listing.stdout | from_json }}"
        names: "{{ inventory.values() | selectattr('hosts', 'defined') | map(attribute='hosts') | flatten | unique }}"
        images: >-
          {{ names | map('extract', inventory._meta.hostvars) | map('default', {})
             | map(attribute='lab_image', default='default') }}
      ansible.builtin.command:
        argv: "{{ [playbook_dir ~ '/../lab/lab', 'up', '--image', item[0]] + item[1] | map('first') | list }}"
      loop: "{{ names | zip(images) | groupby(1) }}"
      loop_control:
        label: "{{ item[1] | map('first') | join(' ') }}"
      changed_when: true
