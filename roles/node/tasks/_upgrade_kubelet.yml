---
- name: Look into the pods' volumes
  ansible.builtin.import_tasks: _look.yml

- name: Drain the node
  kubekeel.cluster.maintenance:
    node: "{{ _survey_host.host.survey.membership.node.name }}"
    state: started
    pods_only: true
    drain_timeout: "{{ _survey_host.host.given.drain_timeout | default(omit) }}"
    drain_discard: "{{ _survey_host.host.given.drain_discard | default(omit) }}"
    filled_volumes: "{{ _node_look.node.filled_volumes }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"

- name: Upgrade kubelet and kube-proxy
  block:
    - name: Restart them
      ansible.builtin.import_tasks: _upgrade.yml
      vars:
        node_component: kubelet
  # A node that was put back to its old version returns to service too.
  always:
    - name: Wait until the node is Ready, and uncordon it
      kubekeel.cluster.maintenance:
        node: "{{ _survey_host.host.survey.membership.node.name }}"
        state: ended
      delegate_to: "{{ _survey_plan.plan.coordinator }}"
