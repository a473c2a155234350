---
# A host that fails here must not keep the others out of the archive.
- name: Gather the logs and state
  kubekeel.cluster.diagnose:
    from_run: diagnose
  ignore_unreachable: true
  failed_when: false

- name: Write the archive
  kubekeel.cluster._archive:
  run_once: true # noqa: run-once[task]
