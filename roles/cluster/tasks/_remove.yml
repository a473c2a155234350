---
- name: Make sure that the nodes are {{ cluster_removal_state }}
  kubekeel.cluster.removal:
    from_run: remove
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
