#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: maintenance
short_description: Take a node out of service for a reboot, an upgrade or maintenance, and back
version_added: 0.1.0
description:
  - Runs on any server, before and after the node's reboot.
options:
  node:
    description: The node's name.
    type: str
    required: true
  state:
    description:
      - V(started) drains the node, or only cordons it if it is not Ready.
        For a server it also takes the cluster lock, for at most 15 minutes,
        and refuses unless the others can spare it.
      - It refuses to lose a pod or its data, as M(kubekeel.cluster.drain_check) does.
      - V(ended) waits until the node is healthy, uncordons it and releases the lock.
      - V(failed) only releases the lock.
    type: str
    choices: [started, ended, failed]
    required: true
  tasks:
    description:
      - Names the operator's work on the node. With it, the lock lasts an hour, no other playbook lifts the cordon,
        and V(ended) notes the node for M(kubekeel.cluster.maintenance_progress).
    type: str
    default: ""
    version_added: 0.2.0
  batch:
    description: With O(tasks) and V(started), the nodes that may be in maintenance at the same time.
    type: list
    elements: str
    default: []
    version_added: 0.2.0
  pods_only:
    description: With V(started), only drain the node. Its etcd and API server stay up.
    type: bool
    default: false
  boot_id:
    description: With V(ended), the RV(boot_id) from before, so that the Node's earlier status is not believed.
    type: str
    default: ""
  drain_timeout:
    description: How long the drain may take.
    type: str
    default: 5m
  drain_discard:
    description: Go on although that loses data in an C(emptyDir), or a pod without a controller.
    type: bool
    default: false
    version_added: 0.2.0
  filled_volumes:
    description:
      - What M(kubekeel.cluster.node_info) has just found on the node, under that name.
      - Without it the node's kubelet is asked, which takes up to two minutes if a pod has an empty C(emptyDir).
    type: list
    elements: str
    version_added: 0.2.0
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Take the node out of service
  kubekeel.cluster.maintenance:
    node: a1
    state: started
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
boot_id:
  description: The boot id that the Node reports.
  returned: with O(state=started)
  type: str
"""

from ..module_utils import _module

OPTIONS = {
    "node": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["started", "ended", "failed"], "required": True},
    "tasks": {"type": "str", "default": ""},
    "batch": {"type": "list", "elements": "str", "default": []},
    "pods_only": {"type": "bool", "default": False},
    "boot_id": {"type": "str", "default": ""},
    "drain_timeout": {"type": "str", "default": "5m"},
    "drain_discard": {"type": "bool", "default": False},
    "filled_volumes": {"type": "list", "elements": "str"},
}


def main() -> None:
    _module.run("maintenance", OPTIONS)


if __name__ == "__main__":
    main()
