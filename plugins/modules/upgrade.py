#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade
short_description: Take an upgrade through its phases
version_added: 0.1.0
description:
  - Runs on any server. Between its states, M(kubekeel.cluster.join) moves each server to the versions.
options:
  state:
    description:
      - V(trying) checks the version-skew rules and the servers' health, takes a snapshot, and begins the trial.
      - V(judged) tries the cluster. The trial then holds, is over, or has failed and begins its way back.
      - V(started) is V(trying) without a trial, and so without a way back from a new minor version.
      - V(recorded) makes the versions the cluster's, if every server runs them.
      - V(returning) begins the way back to the versions that the last upgrade came from, which O(settings) must name.
      - V(returned) ends the way back, if every server runs them.
    type: str
    choices: [trying, judged, started, recorded, returning, returned]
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
  hold:
    description: Stay in the trial once it has passed.
    type: bool
    default: false
    version_added: 0.2.0
  failure:
    description: With V(judged), why a server has failed its turn. The trial then fails.
    type: str
    default: ""
    version_added: 0.2.0
  health_timeout:
    description: With V(judged), how long the cluster may take to be as well as before.
    type: str
    default: 2m
    version_added: 0.2.0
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
  returned: success
  type: list
  elements: str
upgrade:
  description: Its C(phase), C(origin), C(target) and C(snapshot), and the C(failure) of a trial.
  returned: except with V(recorded) and V(returned)
  type: dict
  version_added: 0.2.0
cordoned:
  description: The nodes that an interrupted run has left drained.
  returned: with V(returning), if the way back had begun
  type: list
  elements: str
  version_added: 0.2.0
order:
  description: The servers in the order in which to restart them, with etcd's leader last.
  returned: with RV(upgrade)
  type: list
  elements: str
  version_added: 0.2.0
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
    "state": {
        "type": "str",
        "choices": ["trying", "judged", "started", "recorded", "returning", "returned"],
        "required": True,
    },
    "settings": {"type": "dict", "required": True},
    "nodes": {"type": "list", "elements": "str", "default": []},
    "hold": {"type": "bool", "default": False},
    "failure": {"type": "str", "default": ""},
    "health_timeout": _module.HEALTH_TIMEOUT,
}


def main() -> None:
    _module.run("upgrade", OPTIONS)


if __name__ == "__main__":
    main()
