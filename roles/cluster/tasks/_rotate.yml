---
- name: Move the rotation on (new pod tokens take a minute)
  kubekeel.cluster.ca_rotation:
    start: "{{ cluster_rotation_start }}"
    parts: "{{ cluster_rotation_parts }}"
    id: "{{ _survey_plan.plan.given.rotation_id | default(omit) }}"
    until: "{{ _survey_plan.plan.given.rotation_until | default(omit) }}"
    rollback: "{{ _survey_plan.plan.given.rotation_rollback | default(omit) }}"
    skip: "{{ _survey_plan.plan.given.rotation_skip | default(omit) }}"
    new_token: "{{ lookup('kubekeel.cluster.run', 'secret', 'new_token') or omit }}"
    server_ca: "{{ lookup('kubekeel.cluster.run', 'secret', 'server_ca') or omit }}"
    client_ca: "{{ lookup('kubekeel.cluster.run', 'secret', 'client_ca') or omit }}"
    front_proxy_ca: "{{ lookup('kubekeel.cluster.run', 'secret', 'front_proxy_ca') or omit }}"
    etcd_ca: "{{ lookup('kubekeel.cluster.run', 'secret', 'etcd_ca') or omit }}"
    ca_passphrase: "{{ lookup('kubekeel.cluster.run', 'secret', 'ca_passphrase') or omit }}"
  delegate_to: "{{ _survey_plan.plan.coordinator }}"
  run_once: true # noqa: run-once[task]
  register: _cluster_rotation

# Before any node moves on, so that the operator always holds a kubeconfig that works.
- name: Export the credentials
  ansible.builtin.import_tasks: _export.yml
  vars:
    cluster_access: "{{ _cluster_rotation.access | default({}) }}"

- name: Check that they were written
  ansible.builtin.import_tasks: _check_export.yml
