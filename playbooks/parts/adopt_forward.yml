---
# A play whose phase is done, or is not to be reached, has no hosts.
- name: Prepare the hosts
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_unprepared') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Prepare
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _prepare
        rolespec_validate: false

- name: Renew kubeadm's expired certificates
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_expired') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: renewed

- name: Phase record
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_recorder') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Record
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt_record
        rolespec_validate: false

- name: Phase servers, one at a time
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  serial: 1
  tasks:
    - name: Take over
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt_turn
        rolespec_validate: false
      vars:
        node_adoption: server
        node_adoption_hosts: adoption_servers

- name: Keep kubeadm's kube-proxy off adopted nodes
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_fencer') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Fence
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: fenced

- name: Phase nodes, the servers one at a time
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_nodes servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  serial: 1
  tasks:
    - name: Take over
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt_turn
        rolespec_validate: false
      vars:
        node_adoption: node
        node_adoption_hosts: adoption_servers

- name: Phase nodes, one agent and then the others
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_nodes agents') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  serial: [1, "100%"]
  tasks:
    - name: Take over
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt_turn
        rolespec_validate: false
      vars:
        node_adoption: node
        node_adoption_hosts: adoption_nodes

- name: Phase finish
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_finisher') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: End the way back
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: committed

- name: Have the servers encrypt, one at a time
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_finishing servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  serial: 1
  tasks:
    - name: Update
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _update
        rolespec_validate: false

- name: Encrypt the Secrets, and end the bootstrap tokens
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_finisher') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Encrypt
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: encrypted

- name: Have the servers drop kubeadm's keys, one at a time
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_finishing servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  serial: 1
  tasks:
    - name: Update
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _update
        rolespec_validate: false

- name: Bring the agents to the new record
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_finishing agents') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Update
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _update
        rolespec_validate: false

- name: Finish the adoption
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'adoption_finishing') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Configure the cluster
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _configure
        rolespec_validate: false

    - name: Export the credentials
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _export
        rolespec_validate: false
      vars:
        _cluster_has_access: true

    - name: Try the nodes
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _check
        rolespec_validate: false

    - name: Move kubeadm's credentials aside
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _adopt
        rolespec_validate: false
      vars:
        node_adoption: retired
