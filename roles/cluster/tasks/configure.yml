---
- name: Wait for the nodes, and apply labels and CoreDNS
  kubekeel.cluster.cluster_config:
    nodes: "{{ lookup('kubekeel.cluster.run', 'marks') }}"
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'coordinator') or inventory_hostname }}"
  when: lookup('kubekeel.cluster.run', 'coordinator') | length > 0
  run_once: true # noqa: run-once[task]
