---
- name: Look into the pods' volumes
  ansible.builtin.import_tasks: _look.yml

- name: Drain the node
  kubekeel.cluster.maintenance:
    from_run: before_kubelet
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"

- name: Upgrade kubelet and kube-proxy
  block:
    - name: Restart them
      ansible.builtin.import_tasks: _upgrade.yml
      vars:
        node_component: kubelet
  # A node that was put back to its old version returns to service too.
  always:
    - name: Wait until the node is Ready, and uncordon it
      kubekeel.cluster.maintenance:
        from_run: after_kubelet
      delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
