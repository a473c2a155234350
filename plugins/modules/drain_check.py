#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: drain_check
short_description: Fail if draining some nodes would lose a pod or its data for good
version_added: 0.2.0
description:
  - Runs on any server, and changes nothing.
  - It names each pod that has no controller, and each C(emptyDir) on the disk that holds something.
  - "A pod with the annotation C(cluster-autoscaler.kubernetes.io/safe-to-evict: true) may go."
options:
  nodes:
    description: The nodes that are to be drained.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The node's name.
        type: str
        required: true
      filled_volumes:
        description:
          - What M(kubekeel.cluster.node_info) has just found on the node, under that name.
          - Without it the node's kubelet is asked, which takes up to two minutes if a pod has an empty C(emptyDir).
        type: list
        elements: str
  pods_only:
    description: The nodes are only drained, so that pods without a controller keep running.
    type: bool
    default: false
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Make sure that a reboot of the node loses nothing
  kubekeel.cluster.drain_check:
    nodes:
      - name: a1
"""

RETURN = r"""
changes:
  description: Always empty.
  returned: success
  type: list
  elements: str
"""

from ..module_utils import _module

_NODE = {"name": {"type": "str", "required": True}, "filled_volumes": {"type": "list", "elements": "str"}}
OPTIONS = {
    "nodes": {"type": "list", "elements": "dict", "required": True, "options": _NODE},
    "pods_only": {"type": "bool", "default": False},
}


def main() -> None:
    _module.run("drain_check", OPTIONS)


if __name__ == "__main__":
    main()
