---
- name: Refuse what is revoked, and end its open requests
  kubekeel.cluster.revocation:
    from_run: enforce
