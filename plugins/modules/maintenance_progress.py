#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: maintenance_progress
short_description: Tell which nodes an unfinished maintenance has done
version_added: 0.2.0
description:
  - Runs on any server. M(kubekeel.cluster.maintenance) notes each node, and the cluster keeps that for a day.
options:
  tasks:
    description: The name of the work, as it was given to M(kubekeel.cluster.maintenance).
    type: str
    required: true
  finish:
    description: Node names. If all of them are done, that is forgotten, so that the next maintenance does them again.
    type: list
    elements: str
    default: []
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Ask which nodes are patched
  kubekeel.cluster.maintenance_progress:
    tasks: patch.yml
"""

RETURN = r"""
changes:
  description: Always empty.
  returned: success
  type: list
  elements: str
done:
  description: The nodes that are done.
  returned: without O(finish)
  type: list
  elements: str
unfinished:
  description: The nodes that are cordoned for maintenance.
  returned: without O(finish)
  type: list
  elements: str
"""

from ..module_utils import _module

OPTIONS = {"tasks": {"type": "str", "required": True}, "finish": {"type": "list", "elements": "str", "default": []}}


def main() -> None:
    _module.run("maintenance_progress", OPTIONS)


if __name__ == "__main__":
    main()
