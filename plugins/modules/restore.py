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
      - V(examined) tells how far a surviving etcd member has come.
      - V(staged) verifies the snapshot and the token on an etcd host, and prepares the data. It stops nothing.
      - V(stopped) stops a server that is not of O(epoch).
      - V(started) starts the staged data as the one member of a later epoch. Earlier data is moved aside.
      - V(finished) deletes what was staged.
    type: str
    choices: [examined, staged, stopped, started, finished]
    required: true
  snapshot:
    description: A path on the controller, an C(s3://) URL, V(latest) or V(survivor).
    type: str
    default: latest
  token:
    description: The server token that the snapshot was taken under. By default, the one that the host holds.
    type: str
  confirm:
    description: Must be the name of the snapshot's cluster.
    type: str
    default: ""
  cluster_id:
    description: The cluster that the hosts belong to, if any. A snapshot of another is refused.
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
    description: The installed etcd that reads the snapshot. By default the one of the node, else of this release.
    type: str
  upload:
    description: Set by the action plugin, to where it has put the controller's file.
    type: str
    default: ""
extends_documentation_fragment: [kubekeel.cluster.common, kubekeel.cluster.common.node]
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
"""

from ..module_utils import _module

OPTIONS = {
    **_module.NODE_OPTIONS,
    "state": {"type": "str", "choices": ["examined", "staged", "stopped", "started", "finished"], "required": True},
    "snapshot": {"type": "str", "default": "latest"},
    "confirm": {"type": "str", "default": ""},
    "cluster_id": {"type": "str", "default": ""},
    "epoch": {"type": "int", "default": 0},
    "nodes": {"type": "list", "elements": "str", "default": []},
    "etcd_version": {"type": "str"},
    "upload": {"type": "str", "default": ""},
}


def main() -> None:
    _module.run("restore", OPTIONS, **_module.NODE_RULES)


if __name__ == "__main__":
    main()
