---
# An inventory's own values take precedence.
ansible_pipelining: true # noqa: var-naming[no-role-prefix]
ansible_python_interpreter: /usr/bin/python3

cluster_rotation_parts: null
cluster_rotation_start: false
cluster_removal_state: absent
cluster_export_is_change: false
cluster_access: {}
