---
# A whole rotation has four steps that members must confirm. A resumed one leaves its last rounds empty.
- name: Begin or resume the rotation
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Begin
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _rotate
        rolespec_validate: false
      vars:
        cluster_rotation_start: true

- name: Round 1
  ansible.builtin.import_playbook: rotation_round.yml

- name: Round 2
  ansible.builtin.import_playbook: rotation_round.yml

- name: Round 3
  ansible.builtin.import_playbook: rotation_round.yml

- name: Round 4
  ansible.builtin.import_playbook: rotation_round.yml

- name: Bring every node to the last record, which restarts nothing
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'rotated') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Update
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _update
        rolespec_validate: false

- name: Finish
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: rotation
