---
- name: Stop, if the tags pick nothing or are unknown
  ansible.builtin.fail:
    msg: "{{ lookup('kubekeel.cluster.run', 'tag_refusal') }}"
  when: lookup('kubekeel.cluster.run', 'tag_refusal') | length > 0
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
  tags: ["{{ lookup('kubekeel.cluster.run', 'tags_of_refusal') }}"]
