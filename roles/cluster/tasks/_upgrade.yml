---
- name: Make sure that the upgrade is {{ cluster_upgrade_state }}
  kubekeel.cluster.upgrade:
    from_run: upgrade_cluster
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
