---
- name: Wait for the nodes, and apply labels, CoreDNS, manifests and charts
  kubekeel.cluster.cluster_config:
    from_run: configure_cluster
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
