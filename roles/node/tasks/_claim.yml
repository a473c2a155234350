---
- name: Claim {{ node_claimed }}
  kubekeel.cluster.claim:
    from_run: claim
  delegate_to: "{{ node_claimed }}"
