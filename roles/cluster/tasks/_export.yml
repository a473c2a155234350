---
- name: Write the kubeconfig on the controller
  kubekeel.cluster.credentials:
    kubeconfig: true
    kubeconfig_dest: "{{ lookup('kubekeel.cluster.run', 'kubeconfig_path') }}"
    user: "{{ _cluster_person.user | default(omit) }}"
    groups: "{{ _cluster_person.groups | default(omit) }}"
    kubeconfig_ttl: "{{ _cluster_person.ttl | default(omit) }}"
    access: "{{ cluster_access or omit }}"
    server_token: "{{ _survey_plan.plan.given.token_dest is defined }}"
    server_token_dest: "{{ _survey_plan.plan.given.token_dest | default(omit) }}"
    token: "{{ lookup('kubekeel.cluster.run', 'secret', 'token') or omit }}"
  vars:
    _cluster_person: "{{ lookup('kubekeel.cluster.run', 'kubeconfig_person') }}"
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'coordinator') or inventory_hostname }}"
  when: lookup('kubekeel.cluster.run', 'coordinator') | length > 0
  run_once: true # noqa: run-once[task]
  no_log: true
  failed_when: false
  changed_when:
    - _cluster_export.changed | default(false)
    - cluster_export_is_change or _cluster_export_is_temporary is not defined
  register: _cluster_export
