---
# Restore the cluster from keel_snapshot, given keel_confirm.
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
        survey_operation: restore

- name: Compare the surviving etcd members
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'survivors') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Examine
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _restore
        rolespec_validate: false
      vars:
        node_restore_state: examined

- name: Verify the snapshot
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'restoring') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Stage
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _stage
        rolespec_validate: false

- name: Verify it with the programs of its own versions
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'lacking') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Stage
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _stage_again
        rolespec_validate: false

- name: Prepare the hosts for the snapshot's versions
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'reachable') }}"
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
      vars:
        node_resurvey: true
        node_versions: "{{ lookup('kubekeel.cluster.run', 'staged_versions') }}"

- name: Stop the servers
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'reachable servers') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Stop
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _restore
        rolespec_validate: false
      vars:
        node_restore_state: stopped

- name: Start the restored datastore
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'restoring') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Start
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _restore
        rolespec_validate: false
      vars:
        node_restore_state: started

- name: End a run in check mode
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'rehearsing') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Tell what joining would do
      ansible.builtin.import_role:
        name: kubekeel.cluster.node
        tasks_from: _rejoin
        rolespec_validate: false

    - name: Report
      ansible.builtin.import_role:
        name: kubekeel.cluster.report
        tasks_from: _summary
        rolespec_validate: false
      vars:
        report_playbook: restore

# Until the restore is real, site would see the old cluster, or none.
- name: Join every other host
  ansible.builtin.import_playbook: site.yml
  when: not ansible_check_mode
  vars:
    _site_is_whole: true
    _plays_are_skipped: "{{ ansible_check_mode }}"
