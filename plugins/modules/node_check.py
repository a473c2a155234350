#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_check
short_description: Wait until a node works
version_added: 0.2.0
description:
  - Tries the node's services, its way to the API, its pod network to one other node, a Service and DNS.
  - It fails with what is still wrong when the time is up. It changes nothing, and does nothing in check mode.
options:
  health_timeout:
    description: How long to wait.
    type: str
    default: 2m
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Wait until the node works
  kubekeel.cluster.node_check:
    health_timeout: 1m
"""

RETURN = r"""
changes:
  description: Always empty.
  returned: success
  type: list
  elements: str
"""

from ..module_utils import _module

OPTIONS = {"health_timeout": _module.HEALTH_TIMEOUT}


def main() -> None:
    _module.run("node_check", OPTIONS)


if __name__ == "__main__":
    main()
