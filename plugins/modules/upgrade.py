#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade
short_description: Check and record an upgrade
version_added: 0.1.0
description:
  - Runs on any server. Between its two states, M(kubekeel.cluster.join) moves each server to the new versions.
options:
  state:
    description:
      - V(started) checks the version-skew rules and the servers' health, and takes a snapshot.
      - V(recorded) makes the versions the cluster's, if every server runs them.
    type: str
    choices: [started, recorded]
    required: true
  settings:
    description: C(kubernetes_version), C(etcd_version) and, unless it is that version's default, C(coredns_image).
    type: dict
    required: true
  nodes:
    description: The names of the nodes that will be upgraded. The others are listed with their skew.
    type: list
    elements: str
    default: []
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Check the upgrade and take a snapshot
  kubekeel.cluster.upgrade:
    state: started
    settings:
      kubernetes_version: "1.34.3"
      etcd_version: "3.5.26"
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
behind:
  description: The servers that do not run the versions yet. No kubelet may be upgraded while there are any.
  returned: with V(recorded)
  type: list
  elements: str
rehearsal:
  description: For M(kubekeel.cluster.join), which then tells what each node would write and restart.
  returned: in check mode, if the record would change
  type: dict
snapshots:
  description: Where the snapshot that this call has taken lies, in words.
  returned: if it has taken one
  type: list
  elements: str
  version_added: 0.2.0
"""

from ..module_utils import _module

OPTIONS = {
    "state": {"type": "str", "choices": ["started", "recorded"], "required": True},
    "settings": {"type": "dict", "required": True},
    "nodes": {"type": "list", "elements": "str", "default": []},
}


def main() -> None:
    _module.run("upgrade", OPTIONS)


if __name__ == "__main__":
    main()
