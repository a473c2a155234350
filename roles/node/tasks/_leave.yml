---
- name: Stop the API server
  kubekeel.cluster.reset:
    confirm: "{{ lookup('kubekeel.cluster.run', 'confirm') or omit }}"
    state: leaving
