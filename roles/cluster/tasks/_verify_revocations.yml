---
- name: Make sure that no other API server accepts what is revoked
  kubekeel.cluster.revocation:
    from_run: verify_revocations
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
