---
- name: Check the tags
  ansible.builtin.import_role:
    name: kubekeel.cluster.survey
    tasks_from: _tags
    rolespec_validate: false

- name: Fetch the binaries, charts and images
  kubekeel.cluster._bundle:
  register: bundle_result
  run_once: true # noqa: run-once[task]

- name: Summary
  ansible.builtin.debug:
    msg: "{{ bundle_result.summary }}"
  run_once: true # noqa: run-once[task]
