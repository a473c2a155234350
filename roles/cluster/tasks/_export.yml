---
- name: Write the kubeconfig on the controller
  kubekeel.cluster.credentials:
    from_run: export
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
  no_log: true
  failed_when: false
  changed_when:
    - _cluster_export.changed | default(false)
    - cluster_export_is_change or _cluster_export_is_temporary is not defined
  register: _cluster_export
