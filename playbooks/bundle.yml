---
# Gather the binaries, charts and images for an air gap in keel_bundle_dest. It contacts no host.
- name: Gather the bundle
  hosts: all
  strategy: linear
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Gather
      ansible.builtin.import_role:
        name: kubekeel.cluster.bundle
        tasks_from: _main
        rolespec_validate: false
