---
- name: Look at the cluster
  kubekeel.cluster.cluster_info:
    from_run: look_at_cluster
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
