---
- name: List the credentials that still work
  kubekeel.cluster.revocation:
    from_run: list_credentials
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
