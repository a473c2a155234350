---
# Bring every member to the rotation's present step, then enter the next.
- name: Update servers in turn, for phase {{ lookup('kubekeel.cluster.run', 'phase') }}
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'rotating servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: 1
  tasks:
    - name: Update
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _update
        rolespec_validate: false

- name: Update the agents, for phase {{ lookup('kubekeel.cluster.run', 'phase') }}
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'rotating agents') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Update
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _update
        rolespec_validate: false

- name: Move on from phase {{ lookup('kubekeel.cluster.run', 'phase') }}
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'unfinished') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Move on
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _rotate
        rolespec_validate: false
