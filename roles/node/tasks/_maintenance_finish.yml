---
- name: Let the next maintenance start from the beginning, if all nodes are done
  kubekeel.cluster.maintenance_progress:
    from_run: forget_progress
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
