---
- name: Install packages and binaries
  kubekeel.cluster.prepare:
    from_run: prepare
