---
# This comes first, so that a run which is killed in between does it again.
- name: Let the agents outside the inventory follow the restored version
  kubekeel.cluster.rollout:
    from_run: start_rollout_after_restore
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"

- name: End the restore
  ansible.builtin.import_tasks: _restore.yml
  vars:
    node_restore_state: finished
