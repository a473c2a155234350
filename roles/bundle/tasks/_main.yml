---
- name: Fetch the binaries, charts and images
  kubekeel.cluster._bundle:
  register: bundle_result
  run_once: true # noqa: run-once[task]

- name: Summary
  ansible.builtin.debug:
    msg: "{{ bundle_result.summary }}"
  run_once: true # noqa: run-once[task]
