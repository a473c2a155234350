---
- name: Ask which nodes are done
  kubekeel.cluster.maintenance_progress:
    from_run: ask_progress
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
