---
- name: Compact, and defragment the members in turn
  kubekeel.cluster.defragment:
    from_run: defragment
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
