#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_config
short_description: Configure the cluster through its API
version_added: 0.1.0
description:
  - On any server, it applies the role bindings and CoreDNS, and sets the nodes' labels and taints.
  - It returns when the nodes are Ready and CoreDNS is available.
options:
  nodes:
    description: The nodes to wait for.
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description: The node's name.
        type: str
        required: true
      roles:
        description: They decide its role labels, and whether it has the control plane's taint.
        type: list
        elements: str
        choices: [server, agent, etcd, control_plane, worker]
        default: [worker]
      labels:
        description: They replace those that this module has set before.
        type: dict
        default: {}
      taints:
        description: Likewise, each as C(KEY=VALUE:EFFECT).
        type: list
        elements: str
        default: []
  manifests:
    description:
      - Objects to apply server-side, in their order, as the JSON text of a list. It may hold Secrets.
      - One that has the name of a role binding or a CoreDNS object of ours takes its place.
    type: str
  charts:
    description:
      - Helm releases as in C(keel_charts), as the JSON text of a list. A path is one on this host.
      - The host needs Helm, which M(kubekeel.cluster.prepare) installs if its settings have C(helm_version).
    type: str
    version_added: 0.2.0
  addons:
    description:
      - If given, the cluster gets the add-ons that its setting C(addons) lists, and loses those that have left it.
      - It is the JSON text of a mapping, which may be empty. C(values) is as C(keel_addon_values), and C(archives) maps
        C(NAME-VERSION.tgz) to a chart in base64. Check mode lays the settings in C(stated) over the cluster's.
    type: str
    version_added: 0.2.0
  chart_settings:
    description:
      - How charts are reached, as the JSON text of a mapping with any of C(helm_version), C(registry_auth),
        C(registry_cas), C(registry_mirrors), C(http_proxy) and C(no_proxy).
    type: str
    version_added: 0.2.0
  skip:
    description: Parts to leave as they are. C(nodes) stands for the nodes, the role bindings and CoreDNS.
    type: list
    elements: str
    choices: [charts, manifests, nodes]
    default: []
    version_added: 0.2.0
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Wait for a node and label it
  kubekeel.cluster.cluster_config:
    nodes:
      - name: a1
        labels: {disk: ssd}
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
cluster_name:
  description: The cluster's name.
  returned: success, except in check mode on a blank host
  type: str
addons:
  description: The add-ons that were tried, and work.
  returned: if there are any
  type: list
  elements: str
ingress_addresses:
  description: The addresses that the add-on C(ingress) has from a load balancer.
  returned: with that add-on, except in check mode
  type: list
  elements: str
access:
  description: What M(kubekeel.cluster.credentials) takes under that name. It holds no secret.
  returned: success, except in check mode on a blank host
  type: dict
"""

from ..module_utils import _module

_NODE = {
    "name": {"type": "str", "required": True},
    "roles": {**_module.ROLES, "default": ["worker"]},
    "labels": {"type": "dict", "default": {}},
    "taints": {"type": "list", "elements": "str", "default": []},
}
OPTIONS = {
    "nodes": {"type": "list", "elements": "dict", "default": [], "options": _NODE},
    **dict.fromkeys(("manifests", "charts", "addons", "chart_settings"), _module.SECRET),
    "skip": {"type": "list", "elements": "str", "choices": ["charts", "manifests", "nodes"], "default": []},
}


def main() -> None:
    _module.run("cluster_config", OPTIONS)


if __name__ == "__main__":
    main()
