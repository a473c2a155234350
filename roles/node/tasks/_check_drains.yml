---
# All nodes are checked at once, so that none is touched before a refusal.
- name: Make sure that no drain loses a pod or its data
  kubekeel.cluster.drain_check:
    from_run: check_drains
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
