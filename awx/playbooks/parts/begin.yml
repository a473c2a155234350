---
# A job's own files vanish with it. The collection writes its files into `outbox`, and deliver.yml passes them on.
- name: Prepare the delivery
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  vars:
    named_host: "{{ deliver_host | default('', true) | trim }}"
    named_dir: "{{ deliver_dir | default('', true) | trim | default('~', true) }}"
    named_python: "{{ hostvars[named_host].ansible_python_interpreter | default('auto_silent') }}"
  tasks:
    - name: Check the host for files
      ansible.builtin.assert:
        that: named_host in groups.all or not (named_host or deliver_needed | default(false) | bool)
        fail_msg: >-
          {{ named_host ~ ' is not in the inventory' if named_host else 'This job needs a host for its file' }}.
          Nothing was changed. Set deliver_host to a host of the inventory. It need not be in a group of the cluster.
        quiet: true
      run_once: true # noqa: run-once[task]

    - name: Look at its directory
      ansible.builtin.stat:
        path: "{{ named_dir | regex_replace('^(?![/~])', '~/') }}"
        follow: true
      delegate_to: "{{ named_host or inventory_hostname }}"
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ named_python }}"
      when: named_host | length > 0
      run_once: true # noqa: run-once[task]
      register: destination

    - name: Check its directory
      ansible.builtin.assert:
        that: not named_host or (destination.stat.isdir | default(false) and destination.stat.writeable)
        fail_msg: >-
          {{ named_dir }} on {{ named_host }} is not a directory that the login user can write to.
          Nothing was changed. Create it, or set deliver_dir to another.
        quiet: true
      # AWX charges the failure to the host of this task.
      when: inventory_hostname == (named_host if named_host in ansible_play_hosts else ansible_play_hosts[0])

    - name: Make a private directory on the controller
      ansible.builtin.tempfile:
        state: directory
        prefix: kubekeel-
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      check_mode: false
      changed_when: false
      run_once: true # noqa: run-once[task]
      register: outbox

    - name: Send the files there
      ansible.builtin.set_fact:
        delivery:
          host: "{{ named_host }}"
          dir: "{{ destination.stat.path | default('') }}"
          python: "{{ named_python }}"
        keel_kubeconfig: "{{ outbox.path }}/{{ deliver_kubeconfig | default('admin', true) }}.kubeconfig"
        keel_join_token_dest: "{{ outbox.path }}/join.token"
        keel_diagnose_dest: "{{ outbox.path }}"
        keel_snapshot_dest: "{{ outbox.path if named_host else '' }}"
        # AWX holds the server token already.
        keel_token_dest: ""
        # Those files end with the job. Delivering one is the change.
        _cluster_export_is_temporary: true
      run_once: true # noqa: run-once[task]
