---
# An inventory's own values take precedence.
ansible_pipelining: true # noqa: var-naming[no-role-prefix]
ansible_python_interpreter: /usr/bin/python3

node_standby: false
node_renew: false
node_defer: false
node_resurvey: false
node_versions: {}
