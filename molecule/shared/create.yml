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
        chosen: "{{ names | zip(images) | selectattr(1, 'eq', item) | map('first') }}"
      ansible.builtin.command:
        argv: "{{ [playbook_dir ~ '/../lab/lab', 'up', '--image', item] + chosen }}"
      loop: "{{ images | unique }}"
      changed_when: true
