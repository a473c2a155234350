#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: removal
short_description: Take nodes out of the cluster
version_added: 0.1.0
author: The kubekeel.cluster developers
description:
  - Runs on a server that stays. It refuses if etcd would lose quorum, or the last ready API server would go.
  - It does not touch the hosts; M(kubekeel.cluster.reset) cleans those that answer.
options:
  nodes:
    description:
      - Each node's C(name). C(aliases) are other names and addresses to find it by.
        With C(listed), a node that the cluster does not know is no error.
    type: list
    elements: dict
    required: true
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
extends_documentation_fragment:
  - kubekeel.cluster.common
"""

EXAMPLES = r"""
- name: Remove a server that is lost
  kubekeel.cluster.removal:
    nodes:
      - name: s1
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
from ..module_utils._core import formats
from ..module_utils._core.outcome import Outcome

OPTIONS = {
    "nodes": {"type": "list", "elements": "dict", "required": True},
    "state": {"type": "str", "choices": ["drained", "absent"], "default": "absent"},
    "drain_timeout": {"type": "str", "default": "5m"},
}


def step(params: _module.Params, dry_run: bool) -> Outcome:
    from ..module_utils._steps.cluster import removal

    leavers = [formats.build(removal.NodeToRemove, each, "A node") for each in params["nodes"]]
    seconds = _module.seconds(params, "drain_timeout")
    return removal.run(leavers, seconds, drain_only=params["state"] == "drained", dry_run=dry_run)


def main() -> None:
    _module.run(OPTIONS, step)


if __name__ == "__main__":
    main()
