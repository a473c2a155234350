---
- name: Apply the settings{{ ' that need no restart' if node_defer else ', restart and check health' }}
  kubekeel.cluster.join:
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    urls: "{{ _survey_plan.plan.join_urls }}"
    exclusive: "{{ _survey_plan.plan.whole }}"
    defer: "{{ node_defer }}"
  register: _node_refresh
