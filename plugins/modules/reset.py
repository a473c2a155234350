#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: reset
short_description: Make a node a blank host again
version_added: 0.1.0
description:
  - Stops the node's services and pods, and deletes its identity, configuration, data and automatic snapshots.
  - Manual snapshots stay; see M(kubekeel.cluster.snapshot_move). So does what others keep in containerd.
  - The rest of the cluster is not told; see M(kubekeel.cluster.removal).
options:
  confirm:
    description: Must be the name of the host's cluster or, if its state is too damaged to tell that, the id.
    type: str
    default: ""
  state:
    description: V(leaving) only stops the API server, so that its clients move before its etcd member is removed.
    type: str
    choices: [leaving, blank]
    default: blank
  uninstall:
    description: With V(blank), also remove what M(kubekeel.cluster.prepare) installed, but for the system's packages.
    type: bool
    default: false
    version_added: 0.2.0
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Reset the host
  kubekeel.cluster.reset:
    confirm: production
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
kept_snapshots:
  description: The paths of the cluster's snapshots that stay on the host.
  returned: with V(blank)
  type: list
  elements: str
kept_volumes:
  description: The default directory of the add-on C(storage), if it holds any volume's data.
  returned: with V(blank)
  type: list
  elements: str
kept_in_containerd:
  description: What stays in containerd, because it is not the node's.
  returned: with V(blank)
  type: list
  elements: str
"""

from ..module_utils import _module

OPTIONS = {
    "confirm": {"type": "str", "default": ""},
    "state": {"type": "str", "choices": ["leaving", "blank"], "default": "blank"},
    "uninstall": {"type": "bool", "default": False},
}


def main() -> None:
    _module.run("reset", OPTIONS)


if __name__ == "__main__":
    main()
