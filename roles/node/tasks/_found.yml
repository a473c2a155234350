---
# Each step has an include of its own, because a loop would go on after a refusal.
- name: Claim the servers
  ansible.builtin.include_tasks: _claim.yml
  loop: "{{ lookup('kubekeel.cluster.run', 'names', 'claimed') }}"
  loop_control:
    loop_var: node_claimed

- name: Found the cluster
  kubekeel.cluster.bootstrap:
    from_run: found
