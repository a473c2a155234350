---
- name: Write the revocations into the record
  kubekeel.cluster.revocation:
    from_run: revoke
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
