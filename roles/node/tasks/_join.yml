---
- name: Get the tokens
  ansible.builtin.import_tasks: _tokens.yml

- name: Join the cluster
  kubekeel.cluster.join:
    from_run: join
