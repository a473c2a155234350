#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout
short_description: Have the agents that are in no inventory upgrade themselves
version_added: 0.2.0
description:
  - Runs on any server. The agents go to the Kubernetes version that M(kubekeel.cluster.upgrade) has recorded.
  - Once it has started, the servers go on without the controller.
options:
  state:
    description:
      - V(started) gives the agents their turns, forgets earlier failures, and cordons those that are off and behind.
      - V(restored) does the same, and has every agent compare its version, which a restored Node may not tell.
      - V(advanced) waits until one of O(nodes) has arrived or gone off, or until the rollout has stopped.
      - V(finished) waits for all that are up, and fails if one has failed or if none asks for its turn.
      - V(skipped) starts nothing, and warns of each node but O(nodes) that is behind.
    type: str
    choices: [started, restored, advanced, finished, skipped]
    required: true
  nodes:
    description: The names of the inventory's nodes, which get no turn. With V(advanced), those to wait for.
    type: list
    elements: str
    default: []
  settings:
    description:
      - Any of C(upgrade_batch), C(drain_timeout), C(drain_discard), C(health_timeout), C(mirror),
        C(containerd_version), C(runc_version) and C(pause_image).
      - In check mode, C(kubernetes_version) stands for the version that is yet to be recorded.
    type: dict
    default: {}
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Let the other agents upgrade themselves, two at a time
  kubekeel.cluster.rollout:
    state: started
    nodes: [agent1, agent2]
    settings:
      upgrade_batch: 2

- name: Wait for them
  kubekeel.cluster.rollout:
    state: finished
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
version:
  description: The Kubernetes version to which the agents go.
  returned: unless with V(skipped)
  type: str
waiting:
  description: The agents that are up, and have not arrived.
  returned: unless with V(skipped)
  type: list
  elements: str
"off":
  description: The agents that are off, and catch up before they take pods.
  returned: unless with V(skipped)
  type: list
  elements: str
stopped:
  description: Whether V(finished) would fail.
  returned: with V(advanced)
  type: bool
"""

from ..module_utils import _module

OPTIONS = {
    "state": {"type": "str", "choices": ["started", "restored", "advanced", "finished", "skipped"], "required": True},
    "nodes": {"type": "list", "elements": "str", "default": []},
    "settings": {"type": "dict", "default": {}},
}


def main() -> None:
    _module.run("rollout", OPTIONS)


if __name__ == "__main__":
    main()
