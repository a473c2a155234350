#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_info
short_description: Report the cluster's health
version_added: 0.1.0
description:
  - Runs on any server. It changes nothing, and works with hosts down and without quorum.
options:
  surveyed:
    description:
      - The C(membership) from M(kubekeel.cluster.node_info) of other nodes, for when etcd cannot be read.
      - What their checks have found counts too.
    type: list
    elements: dict
    default: []
  absent:
    description:
      - The inventory's hosts that are blank or did not answer, so that each has a row.
      - Each has C(names), of which the first is its node name, C(roles) and, if it did not answer, why in C(silence).
    type: list
    elements: dict
    default: []
    version_added: 0.2.0
  unasked:
    description: The names of the inventory's remaining hosts. With it, any other node is known to be in no inventory.
    type: list
    elements: str
    version_added: 0.2.0
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Fail unless the cluster is healthy
  kubekeel.cluster.cluster_info:
  register: info
  failed_when: not info.healthy
"""

RETURN = r"""
cluster:
  description: Versions, epoch, generation, rotation phase, C(survivable_failures), and the state of all C(nodes).
  returned: success
  type: dict
document:
  description: The same with stable keys, as the page docs/status-json.md describes it.
  returned: success
  type: dict
  version_added: 0.2.0
table:
  description: The same for people, line by line.
  returned: success
  type: list
  elements: str
healthy:
  description: Whether RV(problems) is empty.
  returned: success
  type: bool
problems:
  description: What is wrong, the gravest first.
  returned: success
  type: list
  elements: str
notices:
  description: What needs attention while the cluster serves, each with what to do.
  returned: success
  type: list
  elements: str
  version_added: 0.2.0
next_step:
  description: What to do about the first problem.
  returned: success
  type: str
"""

from ..module_utils import _module

OPTIONS = {
    "surveyed": {"type": "list", "elements": "dict", "default": []},
    "absent": {"type": "list", "elements": "dict", "default": []},
    "unasked": {"type": "list", "elements": "str"},
}


def main() -> None:
    _module.run("cluster_info", OPTIONS)


if __name__ == "__main__":
    main()
