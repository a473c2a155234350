---
- name: Install packages and binaries
  kubekeel.cluster.prepare:
    from_run: prepare

- name: Install the other binaries of an upgrade that is under way
  kubekeel.cluster.prepare:
    from_run: prepare_for_upgrade
  run_once: "{{ not lookup('kubekeel.cluster.run', 'is_upgrading') }}" # noqa: run-once[task]
