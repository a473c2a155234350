---
- name: Maintain the node
  block:
    - name: Gather facts for the operator's tasks
      ansible.builtin.setup:
        gather_subset: [min]

    - name: Look into the pods' volumes
      ansible.builtin.import_tasks: _look.yml

    - name: Drain the node, if the cluster can spare it
      kubekeel.cluster.maintenance:
        from_run: begin_maintenance
      delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"

    - name: Run the operator's tasks, while no other playbook starts services here
      block:
        - name: Mark the node
          ansible.builtin.file:
            path: /run/kubekeel-maintenance
            state: touch
            mode: "0600"
          changed_when: false

        - name: Run the operator's tasks
          ansible.builtin.include_tasks: "{{ lookup('kubekeel.cluster.run', 'maintenance_tasks') }}"

      always:
        - name: Remove the mark
          ansible.builtin.file:
            path: /run/kubekeel-maintenance
            state: absent
          changed_when: false

    - name: See whether the host asks for a reboot
      ansible.builtin.stat:
        path: /run/reboot-required
      register: _node_reboot_required

    - name: Reboot
      kubekeel.cluster._reboot:
        msg: Reboot by kubekeel.cluster
      when: _node_reboot_required.stat.exists

    - name: Try the node
      ansible.builtin.import_tasks: _check.yml

    - name: Wait until the cluster sees it healthy, and uncordon it
      kubekeel.cluster.maintenance:
        from_run: end_maintenance
      delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
      vars:
        _node_has_rebooted: "{{ _node_reboot_required.stat.exists }}"
  rescue:
    - name: Release the cluster lock
      kubekeel.cluster.maintenance:
        from_run: give_up_maintenance
      delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"

    - name: Stop
      ansible.builtin.fail:
        msg: >-
          The maintenance of {{ inventory_hostname }} failed; see above. If it was cordoned, it stays so. No later
          node was touched. Correct the cause, and run maintain again: it goes on here.
