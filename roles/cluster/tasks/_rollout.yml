---
- name: Let the agents outside the inventory take their turns
  kubekeel.cluster.rollout:
    from_run: start_rollout
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]

# Each item ends when one more agent has arrived, and its label says which.
- name: Wait for them
  kubekeel.cluster.rollout:
    from_run: await_next_agent
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
  loop: "{{ lookup('kubekeel.cluster.run', 'rollout_steps') }}"
  loop_control:
    loop_var: cluster_rollout_step
    label: "{{ lookup('kubekeel.cluster.run', 'rollout_news') }}"

- name: Check that none has failed
  kubekeel.cluster.rollout:
    from_run: finish_rollout
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
  run_once: true # noqa: run-once[task]
