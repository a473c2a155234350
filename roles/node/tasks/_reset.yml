---
- name: Stop the services and delete the node's data
  kubekeel.cluster.reset:
    confirm: "{{ lookup('kubekeel.cluster.run', 'confirm') or omit }}"
    uninstall: "{{ _survey_plan.plan.given.uninstall | default(omit) }}"
  register: _node_reset
