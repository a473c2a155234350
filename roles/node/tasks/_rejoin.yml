---
- name: Tell what joining the restored cluster would do
  kubekeel.cluster.join:
    health_timeout: "{{ _survey_host.host.given.health_timeout | default(omit) }}"
    roles: "{{ _survey_host.host.roles }}"
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    epoch: "{{ _survey_plan.plan.epoch + 1 }}"
  check_mode: true
