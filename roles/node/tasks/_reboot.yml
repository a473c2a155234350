---
- name: Drain the node, if the cluster can spare it
  kubekeel.cluster.maintenance:
    node: "{{ _survey_host.host.survey.membership.node.name }}"
    state: started
    drain_timeout: "{{ _survey_host.host.given.drain_timeout | default(omit) }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  register: _node_maintenance

- name: Reboot
  ansible.builtin.reboot:
    msg: Reboot by kubekeel.cluster

- name: Wait until the node is healthy, and uncordon it
  kubekeel.cluster.maintenance:
    node: "{{ _survey_host.host.survey.membership.node.name }}"
    state: ended
    boot_id: "{{ _node_maintenance.boot_id }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
