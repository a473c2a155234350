---
- name: Note which removed servers hold no key any more
  kubekeel.cluster.revocation:
    from_run: clear_servers
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
