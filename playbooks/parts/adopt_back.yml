---
# Without keel_adopt_rollback these plays have no hosts.
- name: Give the agents back
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_touched agents') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Give back
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: node_undone

- name: Give the servers' kubelets back, one at a time
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_touched servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  serial: 1
  tasks:
    - name: Give back
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: node_undone

- name: Give the control planes and etcd back, one at a time
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_touched servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  serial: 1
  tasks:
    - name: Give back
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: server_undone

- name: Have the hosts forget the adoption
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_forgetting') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Forget
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: forgotten

- name: Delete the record
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_eraser') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Delete
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: erased

    - name: Forget
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: forgotten
