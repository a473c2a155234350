---
- name: Look into the pods' volumes
  ansible.builtin.import_tasks: _look.yml

- name: Drain the node, if the cluster can spare it
  kubekeel.cluster.maintenance:
    from_run: before_reboot
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"

- name: Reboot
  kubekeel.cluster._reboot:
    msg: Reboot by kubekeel.cluster

- name: Wait until the node is healthy, and uncordon it
  kubekeel.cluster.maintenance:
    from_run: after_reboot
  delegate_to: "{{ lookup('kubekeel.cluster.run', 'delegate') }}"
