---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Install the tools, which a fresh clone lacks
      ansible.builtin.command:
        argv: ["{{ playbook_dir }}/../lab/lab", setup]
      changed_when: false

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

    - name: Boot its hosts, as their lab_image and lab_family say
      vars:
        inventory: "{{ listing.stdout | from_json }}"
        names: "{{ inventory.values() | selectattr('hosts', 'defined') | map(attribute='hosts') | flatten | unique }}"
        variables: "{{ names | map('extract', inventory._meta.hostvars) | map('default', {}) }}"
        kinds: >-
          {{ variables | map(attribute='lab_image', default='default')
             | zip(variables | map(attribute='lab_family', default='both')) | map('join', ' ') }}
        chosen: "{{ names | zip(kinds) | selectattr(1, 'eq', item) | map('first') }}"
        kind: "{{ item.split() }}"
      ansible.builtin.command:
        argv: "{{ [playbook_dir ~ '/../lab/lab', 'up', '--image', kind[0], '--family', kind[1]] + chosen }}"
      loop: "{{ kinds | unique }}"
      changed_when: true
