#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: join
short_description: Join a cluster, or bring a node up to date
version_added: 0.1.0
description:
  - On a blank host, it verifies a join server against the pinned CA, enrols, and starts the node's services.
    An etcd host joins as a learner and is promoted.
  - On a node, it gets the record from the first source that answers and applies what has changed.
    It then needs no argument. With O(settings) it also rebuilds damaged state.
  - It first brings the host's C(kubekeel) package up to this release, as M(kubekeel.cluster.prepare) does.
  - A server restarts only under the cluster lock, and only if the others can spare it. If a service does not
    come back, the previous configuration is put back.
options:
  urls:
    description: Join servers to try after those that the node knows.
    type: list
    elements: str
    default: []
  token:
    description: The server token or, for an agent, a join token. Only a blank host needs it.
    type: str
  pin:
    description: The SHA-256 of the server CA's public key, if O(token) does not carry it.
    type: str
  exclusive:
    description: Cluster-wide settings that O(settings) leaves out return to their defaults.
    type: bool
    default: false
  keep_addons:
    description: The cluster's add-ons and their addresses stay as they are, whatever O(settings) has.
    type: bool
    default: false
    version_added: 0.2.0
  defer:
    description: Return RV(pending) instead of restarting a running service or enrolling again.
    type: bool
    default: false
  epoch:
    description: The cluster's epoch. A node of an earlier one enrols again, and a server's data is moved aside.
    type: int
    default: 0
  component:
    description:
      - The part of the node to move to O(version). V(kubelet) includes kube-proxy.
      - V(trial) is the control plane, which then behaves as the cluster's minor version. V(control_plane) ends that.
      - V(origin) takes a server's control plane and etcd back, once the cluster's way back has begun.
    type: str
    choices: [etcd, trial, origin, control_plane, kubelet]
  version:
    description: A version that M(kubekeel.cluster.prepare) has installed. This module does not check version skew.
    type: str
  runtime:
    description:
      - With V(kubelet), also move to these C(containerd_version), C(runc_version) and C(pause_image).
      - A version that is left out stays. The image goes to the default of O(version).
    type: dict
    version_added: 0.2.0
  renew:
    description: Replace the node's certificates and keys now.
    type: bool
    default: false
  follow:
    description:
      - Give a node the O(roles), and the C(node_ip) in O(settings), if it has others. Otherwise that is refused.
      - An agent needs O(token) for that. A copy of a machine that still runs is refused.
    type: bool
    default: false
    version_added: 0.2.0
  drain_timeout:
    description: For a node whose new roles have no pods.
    type: str
    default: 5m
    version_added: 0.2.0
  drain_discard:
    description: For such a node, go on although that loses data in an C(emptyDir), or a pod without a controller.
    type: bool
    default: false
    version_added: 0.2.0
  health_timeout:
    description: How long each service may take to be healthy.
    type: str
    default: 2m
    version_added: 0.2.0
  rehearsal:
    description:
      - In check mode, also tell what the rest of a rotation or an upgrade would write and restart here.
      - It is what M(kubekeel.cluster.ca_rotation) or M(kubekeel.cluster.upgrade) returns under that name.
      - "Or it is C({shared_settings: true}), if a server of the same run will save the cluster-wide O(settings)."
    type: dict
extends_documentation_fragment: [kubekeel.cluster.common, kubekeel.cluster.common.node]
"""

EXAMPLES = r"""
- name: Join as an agent
  kubekeel.cluster.join:
    roles: [agent]
    urls: [s1]
    token: "{{ join_token }}"

- name: Bring a node up to date with its saved settings
  kubekeel.cluster.join:
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
source:
  description: Where the record came from.
  returned: success, except in check mode on a blank host
  type: str
  sample: datastore
passed_over:
  description: Each earlier C(source), with the C(reason) why it was not used.
  returned: with RV(source)
  type: list
  elements: dict
cluster_name:
  description: The cluster's name. C(cluster_id), C(epoch) and C(generation) come with it.
  returned: with RV(source)
  type: str
node_name:
  description: The node's name. C(node_ip) comes with it.
  returned: success
  type: str
pending:
  description: With O(defer), whether work is left for another call.
  returned: success
  type: bool
restarts_leader:
  description: Whether that work restarts etcd's leader. Take such a server last.
  returned: if a server has deferred a restart
  type: bool
  version_added: 0.2.0
"""

from ..module_utils import _module

OPTIONS = {
    **_module.NODE_OPTIONS,
    "urls": {"type": "list", "elements": "str", "default": []},
    "pin": {"type": "str"},
    "exclusive": {"type": "bool", "default": False},
    "keep_addons": {"type": "bool", "default": False},
    "defer": {"type": "bool", "default": False},
    "epoch": {"type": "int", "default": 0},
    "component": {"type": "str", "choices": ["etcd", "trial", "origin", "control_plane", "kubelet"]},
    "version": {"type": "str"},
    "runtime": {"type": "dict"},
    "renew": {"type": "bool", "default": False},
    "follow": {"type": "bool", "default": False},
    "drain_timeout": {"type": "str", "default": "5m"},
    "drain_discard": {"type": "bool", "default": False},
    "health_timeout": _module.HEALTH_TIMEOUT,
    "rehearsal": {"type": "dict"},
}


def main() -> None:
    _module.run("join", OPTIONS, required_by={**_module.NODE_RULES["required_by"], "component": "version"})


if __name__ == "__main__":
    main()
