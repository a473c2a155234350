---
# Move to keel_kubernetes_version and keel_etcd_version by way of a trial, or go back.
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
        survey_operation: upgrade

- name: See what the drains would lose
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Check the drains
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _check_drains
        rolespec_validate: false
      vars:
        node_drain_for: upgrade

- name: Ask the new binaries what they reject and no longer serve
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'to_check') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Check the upgrade
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _check_upgrade
        rolespec_validate: false

- name: Stage the binaries everywhere
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'joined') }}"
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

- name: Check the cluster and take a snapshot
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'beginning') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Begin
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _upgrade
        rolespec_validate: false
      vars:
        cluster_upgrade_state: trying

- name: Try the new control planes, one at a time
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'old_trial') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: 1
  tasks:
    - name: Try
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _try
        rolespec_validate: false
      vars:
        node_component: trial

- name: Judge the trial
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'judging') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Judge
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _upgrade
        rolespec_validate: false
      vars:
        cluster_upgrade_state: judged

- name: Begin the way back, if it is asked for
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'turning_back') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Begin
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _upgrade
        rolespec_validate: false
      vars:
        cluster_upgrade_state: returning

- name: Take the kubelets back in batches
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'returning_kubelet') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: "{{ lookup('kubekeel.cluster.run', 'upgrade_batch') }}"
  any_errors_fatal: true
  tasks:
    - name: Go back
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _upgrade_kubelet
        rolespec_validate: false

- name: Take back the agents that are in no inventory
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'recalling_agents') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Roll out
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _rollout
        rolespec_validate: false

- name: Take the servers back, one at a time
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'old_origin') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: 1
  tasks:
    - name: Go back
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _try
        rolespec_validate: false
      vars:
        node_component: origin

- name: End the way back
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'ending_way_back') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Record
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _upgrade
        rolespec_validate: false
      vars:
        cluster_upgrade_state: returned

- name: Upgrade etcd, one member at a time
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'old_etcd') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: 1
  tasks:
    - name: Upgrade
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _upgrade
        rolespec_validate: false
      vars:
        node_component: etcd

- name: End the control planes' trial, one at a time
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'old_control_plane') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: 1
  tasks:
    - name: Upgrade
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _upgrade
        rolespec_validate: false
      vars:
        node_component: control_plane

- name: Record the servers' versions
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'recording') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Record
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _upgrade
        rolespec_validate: false
      vars:
        cluster_upgrade_state: recorded

- name: Upgrade the kubelets in batches
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'advancing_kubelet') }}"
  strategy: linear
  gather_facts: false
  become: true
  serial: "{{ lookup('kubekeel.cluster.run', 'upgrade_batch') }}"
  any_errors_fatal: true
  tasks:
    - name: Upgrade
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _upgrade_kubelet
        rolespec_validate: false

- name: Bring every node to the new record
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'joined') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Update
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _update
        rolespec_validate: false

- name: Upgrade the agents that are in no inventory
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'recording') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Roll out
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _rollout
        rolespec_validate: false

- name: Finish
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'any') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Upgrade CoreDNS
      ansible.builtin.import_role:
        name: kubekeel.cluster.cluster
        tasks_from: _configure
        rolespec_validate: false
      when: lookup('kubekeel.cluster.run', 'upgrade_changes_addons')

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: upgrade
