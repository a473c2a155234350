#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: snapshot_move
short_description: Move a manual snapshot to a server that stays
version_added: 0.2.0
description:
  - The steps by which a host that is reset, or is now an agent, hands its snapshots over through the controller.
  - A snapshot is deleted only when the server's copy has the same checksum and is on its disk.
options:
  state:
    description:
      - V(listed) names the snapshots that the host must hand over.
      - V(staying) is V(listed) where no server can take them. It saves a generated server token beside them, unless
        the operator is known to have it.
      - V(offered) fetches the snapshot O(snapshot) to a temporary file on the controller.
      - V(received), on the server, stores the snapshot of O(offer).
      - V(released) ends O(offer), and deletes the snapshot if O(sha256) is its checksum.
    type: str
    choices: [listed, staying, offered, received, released]
    default: listed
  snapshot:
    description: One of RV(snapshots).
    type: str
  offer:
    description: RV(offer), as V(offered) has returned it.
    type: dict
  sha256:
    description: RV(sha256), as V(received) has returned it.
    type: str
    default: ""
  transit:
    description: Internal. Where the snapshot passes through Ansible's temporary directory on the host.
    type: str
    default: ""
  transit_key:
    description: Internal. The snapshot is sealed with it on its way.
    type: str
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: List the snapshots that would move to another server
  kubekeel.cluster.snapshot_move:
    state: listed
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
snapshots:
  description: The names of the files.
  returned: with V(listed) and V(staying)
  type: list
  elements: str
offer:
  description: The snapshot's name, checksum and time, and whose it is.
  returned: with V(offered)
  type: dict
sha256:
  description: The checksum of the server's copy.
  returned: with V(received), unless RV(is_shared)
  type: str
is_shared:
  description: The two hosts share the directory, so the snapshot must stay in it.
  returned: with V(received), if they do
  type: bool
"""

from ..module_utils import _module

OPTIONS = {
    "state": {"type": "str", "choices": ["listed", "staying", "offered", "received", "released"], "default": "listed"},
    "snapshot": {"type": "str"},
    "offer": {"type": "dict"},
    "sha256": {"type": "str", "default": ""},
    "transit": {"type": "str", "default": ""},
    "transit_key": _module.SECRET,
}
_NEEDED = [("state", "offered", ["snapshot"]), ("state", "received", ["offer"]), ("state", "released", ["offer"])]


def main() -> None:
    _module.run("snapshot_move", OPTIONS, required_if=_NEEDED)


if __name__ == "__main__":
    main()
