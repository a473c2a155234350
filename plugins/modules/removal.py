#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: removal
short_description: Take nodes out of the cluster
version_added: 0.1.0
description:
  - Runs on a server that stays. It refuses if etcd would lose quorum, or the last ready API server would go.
  - It also refuses to lose a pod or its data, as M(kubekeel.cluster.drain_check) does, unless the node is dead.
  - It does not touch the hosts; M(kubekeel.cluster.reset) cleans those that answer.
options:
  nodes:
    description: The nodes to take out.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The node's name.
        type: str
        required: true
      aliases:
        description: Other names and addresses to find it by.
        type: list
        elements: str
        default: []
      listed:
        description: If the cluster does not know the node, that is no error.
        type: bool
        default: false
      filled_volumes:
        description:
          - What M(kubekeel.cluster.node_info) has just found on the node, under that name.
          - Without it the node's kubelet is asked, which takes up to two minutes if a pod has an empty C(emptyDir).
        type: list
        elements: str
        version_added: 0.2.0
  state:
    description:
      - V(drained) evicts the pods of those that are alive, within their disruption budgets.
      - V(absent) removes the etcd members, the Nodes and the node passwords.
    type: str
    choices: [drained, absent]
    default: absent
  drain_timeout:
    description: How long a node's drain may take.
    type: str
    default: 5m
  drain_discard:
    description: Go on although that loses data in an C(emptyDir), or a pod without a controller.
    type: bool
    default: false
    version_added: 0.2.0
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Remove a node that is lost
  kubekeel.cluster.removal:
    nodes:
      - name: a1
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
nodes:
  description: The names of those that the cluster knew.
  returned: success
  type: list
  elements: str
"""

from ..module_utils import _module

_NODE = {
    "name": {"type": "str", "required": True},
    "aliases": {"type": "list", "elements": "str", "default": []},
    "listed": {"type": "bool", "default": False},
    "filled_volumes": {"type": "list", "elements": "str"},
}
OPTIONS = {
    "nodes": {"type": "list", "elements": "dict", "required": True, "options": _NODE},
    "state": {"type": "str", "choices": ["drained", "absent"], "default": "absent"},
    "drain_timeout": {"type": "str", "default": "5m"},
    "drain_discard": {"type": "bool", "default": False},
}


def main() -> None:
    _module.run("removal", OPTIONS)


if __name__ == "__main__":
    main()
