---
- name: Maintain the node
  vars:
    _node_name: "{{ _survey_host.host.survey.membership.node.name }}"
    _node_tasks: "{{ lookup('kubekeel.cluster.run', 'maintenance_tasks') }}"
  block:
    - name: Gather facts for the operator's tasks
      ansible.builtin.setup:
        gather_subset: [min]

    - name: Look into the pods' volumes
      ansible.builtin.import_tasks: _look.yml

    - name: Drain the node, if the cluster can spare it
      kubekeel.cluster.maintenance:
        node: "{{ _node_name }}"
        state: started
        tasks: "{{ _survey_plan.plan.tasks_digest }}"
        batch: "{{ lookup('kubekeel.cluster.run', 'maintenance_batch') }}"
        drain_timeout: "{{ _survey_host.host.given.drain_timeout | default(omit) }}"
        drain_discard: "{{ _survey_host.host.given.drain_discard | default(omit) }}"
        filled_volumes: "{{ _node_look.node.filled_volumes }}"
      delegate_to: "{{ _survey_plan.plan.coordinator }}"
      register: _node_maintenance

    - name: Run the operator's tasks, while no other playbook starts services here
      block:
        - name: Mark the node
          ansible.builtin.file:
            path: /run/kubekeel-maintenance
            state: touch
            mode: "0600"
          changed_when: false

        - name: Run the operator's tasks
          ansible.builtin.include_tasks: "{{ _node_tasks }}"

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
      ansible.builtin.reboot:
        msg: Reboot by kubekeel.cluster
      when: _node_reboot_required.stat.exists

    - name: Try the node
      ansible.builtin.import_tasks: _check.yml

    - name: Wait until the cluster sees it healthy, and uncordon it
      kubekeel.cluster.maintenance:
        node: "{{ _node_name }}"
        state: ended
        tasks: "{{ _survey_plan.plan.tasks_digest }}"
        boot_id: "{{ _node_maintenance.boot_id if _node_reboot_required.stat.exists else '' }}"
      delegate_to: "{{ _survey_plan.plan.coordinator }}"
  rescue:
    - name: Release the cluster lock
      kubekeel.cluster.maintenance:
        node: "{{ _node_name }}"
        state: failed
        tasks: "{{ _survey_plan.plan.tasks_digest }}"
      delegate_to: "{{ _survey_plan.plan.coordinator }}"

    - name: Stop
      ansible.builtin.fail:
        msg: >-
          The maintenance of {{ inventory_hostname }} failed; see above. If it was drained, it stays cordoned. No later
          node was touched. Correct the cause, and run maintain again: it goes on here.
