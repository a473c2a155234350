---
- name: "Take the adoption's step: {{ node_adoption }}"
  kubekeel.cluster.adoption:
    from_run: adoption_step
