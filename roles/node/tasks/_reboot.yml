---
- name: Look into the pods' volumes
  ansible.builtin.import_tasks: _look.yml

- name: Drain the node, if the cluster can spare it
  kubekeel.cluster.maintenance:
    node: "{{ _survey_host.host.survey.membership.node.name }}"
    state: started
    drain_timeout: "{{ _survey_host.host.given.drain_timeout | default(omit) }}"
    drain_discard: "{{ _survey_host.host.given.drain_discard | default(omit) }}"
    filled_volumes: "{{ _node_look.node.filled_volumes }}"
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
