---
- name: Install etcd, to read the snapshot with
  kubekeel.cluster.prepare:
    roles: [etcd]
    settings: "{{ lookup('kubekeel.cluster.run', 'settings') }}"
    survey: "{{ _survey_host.host.survey }}"

- name: Verify the snapshot, the token and the free disk
  kubekeel.cluster.restore:
    state: staged
    snapshot: "{{ _survey_plan.plan.given.snapshot }}"
    settings: "{{ _survey_host.host.given | combine(_survey_plan.plan.shared) }}"
    confirm: "{{ _survey_plan.plan.given.confirm | default(omit) }}"
    cluster_id: "{{ _survey_plan.plan.cluster_id }}"
    epoch: "{{ _survey_plan.plan.epoch }}"
    nodes: "{{ lookup('kubekeel.cluster.run', 'node_names') }}"
    etcd_version: "{{ _survey_plan.plan.versions.etcd }}"
    token: "{{ lookup('kubekeel.cluster.run', 'secret', 'token') or omit }}"
    s3_access_key: "{{ lookup('kubekeel.cluster.run', 'server_secret', 's3_access_key') or omit }}"
    s3_secret_key: "{{ lookup('kubekeel.cluster.run', 'server_secret', 's3_secret_key') or omit }}"
  register: _node_staged
