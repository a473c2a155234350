---
- name: Move the rotation on (new pod tokens take a minute)
  kubekeel.cluster.ca_rotation:
    start: "{{ cluster_rotation_start }}"
    parts: "{{ cluster_rotation_parts }}"
    id: "{{ _survey_plan.plan.given.rotation_id | default(omit) }}"
    until: "{{ _survey_plan.plan.given.rotation_until | default(omit) }}"
    rollback: "{{ _survey_plan.plan.given.rotation_rollback | default(omit) }}"
    skip: "{{ _survey_plan.plan.given.rotation_skip | default(omit) }}"
    new_token: "{{ keel_new_token | default(omit) }}"
    server_ca: "{{ keel_server_ca | default(omit) }}"
    client_ca: "{{ keel_client_ca | default(omit) }}"
    front_proxy_ca: "{{ keel_front_proxy_ca | default(omit) }}"
    etcd_ca: "{{ keel_etcd_ca | default(omit) }}"
    ca_passphrase: "{{ keel_ca_passphrase | default(omit) }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_rotation

# Before any node moves on, so that the operator always holds a kubeconfig that works.
- name: Export the credentials
  ansible.builtin.import_tasks: export.yml

- name: Check that they were written
  ansible.builtin.assert:
    that: _cluster_export.msg is not defined
    fail_msg: "{{ _cluster_export.msg | default('-') }}"
    quiet: true
  run_once: true # noqa: run-once[task]
