#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: restore
short_description: Take one step of a restore
version_added: 0.1.0
description:
  - The C(restore) playbook calls these in order, and C(site) then joins the other hosts.
options:
  state:
    description:
      - V(recalled) tells what this host knows of retired keys and revoked credentials. Its task needs C(no_log).
      - V(examined) tells how far a surviving etcd member has come.
      - V(staged) verifies the snapshot and the token on an etcd host, and prepares the data. It stops nothing.
      - V(stopped) stops a server that is not of O(epoch).
      - V(started) starts the staged data as the one member of a later epoch. Earlier data is moved aside.
      - V(finished) deletes what was staged.
    type: str
    choices: [recalled, examined, staged, stopped, started, finished]
    required: true
  confirm:
    description: Must be the name of the snapshot's cluster.
    type: str
    default: ""
  epoch:
    description: With V(staged), the latest epoch that any host has. With V(stopped), the restored one.
    type: int
    default: 0
  nodes:
    description: The names of the inventory's nodes. Other servers' Nodes are deleted.
    type: list
    elements: str
    default: []
  etcd_version:
    description: The installed etcd that reads the snapshot. By default the one that the snapshot names.
    type: str
  memories:
    description: The RV(memories) of all hosts in one list, as JSON text. What they know to have ended stays so.
    type: str
    version_added: 0.2.0
  keeps_files:
    description: The controller can keep a generated token, in case the snapshot's must be replaced.
    type: bool
    default: true
    version_added: 0.2.0
  examined:
    description: Set by the action plugin in check mode, if it has checked the controller's file by itself.
    type: bool
    default: false
    version_added: 0.2.0
extends_documentation_fragment:
  - kubekeel.cluster.common
  - kubekeel.cluster.common.node
  - kubekeel.cluster.common.snapshot
"""

EXAMPLES = r"""
- name: Verify and stage a snapshot
  kubekeel.cluster.restore:
    state: staged
    snapshot: backups/monday.db
    token: "{{ server_token }}"
    confirm: production
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
epoch:
  description: The restored epoch or, with V(examined), the member's.
  returned: with V(staged) and V(examined)
  type: int
revision:
  description: The member's revision.
  returned: with V(examined)
  type: int
versions:
  description: The C(kubernetes_version) and C(etcd_version) that the snapshot needs.
  returned: with V(staged)
  type: dict
settings:
  description: The snapshot's cluster-wide settings.
  returned: with V(staged)
  type: dict
  version_added: 0.2.0
notes:
  description: Which snapshot it is and how old, and what has become of its keys and tokens.
  returned: with V(staged)
  type: list
  elements: str
  version_added: 0.2.0
memories:
  description: What the host knows, with secrets.
  returned: with V(recalled)
  type: list
  elements: dict
  version_added: 0.2.0
"""

from ..module_utils import _module

_STATES = ["recalled", "examined", "staged", "stopped", "started", "finished"]
OPTIONS = {
    **_module.SNAPSHOT_OPTIONS,
    "state": {"type": "str", "choices": _STATES, "required": True},
    "confirm": {"type": "str", "default": ""},
    "epoch": {"type": "int", "default": 0},
    "nodes": {"type": "list", "elements": "str", "default": []},
    "etcd_version": {"type": "str"},
    "memories": _module.SECRET,
    "keeps_files": {"type": "bool", "default": True},
    "examined": {"type": "bool", "default": False},
}


def main() -> None:
    _module.run("restore", OPTIONS, **_module.NODE_RULES)


if __name__ == "__main__":
    main()
