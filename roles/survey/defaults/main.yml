---
# An inventory's own values take precedence.
ansible_pipelining: true # noqa: var-naming[no-role-prefix]
ansible_python_interpreter: /usr/bin/python3
