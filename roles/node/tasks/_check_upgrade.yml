---
- name: See which components the upgrade changes
  kubekeel.cluster.upgrade_check:
    from_run: look_before_upgrade
  any_errors_fatal: true

- name: Choose one node for each set of settings
  kubekeel.cluster.upgrade_check:
    from_run: share_out_binaries
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true

- name: Try the new binaries apart from the cluster
  kubekeel.cluster.upgrade_check:
    from_run: try_binaries
  any_errors_fatal: true

- name: Refuse what they reject or no longer serve
  kubekeel.cluster.upgrade_check:
    from_run: judge_upgrade
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
