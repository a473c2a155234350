#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: bootstrap
short_description: Found a cluster on a host
version_added: 0.1.0
description:
  - Creates the CAs and keys, starts the first etcd member, stores the sealed record in it and starts the join server.
  - With O(whole_node) it also starts the rest of the node, and lets the administrator's kubeconfig in.
    M(kubekeel.cluster.cluster_config) then adds CoreDNS.
  - On the host that founded, it changes nothing. On a host that has joined, it fails.
  - It looks at no other host. The C(site) playbook makes sure that there is no cluster yet.
options:
  token:
    description: The server token. It is generated if not given.
    type: str
  whole_node:
    description: >-
      If false, return as soon as others can join, while the API server is still starting, and leave the rest to
      M(kubekeel.cluster.join).
    type: bool
    default: true
extends_documentation_fragment:
  - kubekeel.cluster.common
  - kubekeel.cluster.common.node
  - kubekeel.cluster.common.authorities
"""

EXAMPLES = r"""
- name: Found a cluster of one
  kubekeel.cluster.bootstrap:
    roles: [server]
    settings:
      cluster_name: production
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
"""

from ..module_utils import _module

OPTIONS = {**_module.NODE_OPTIONS, **_module.AUTHORITY_OPTIONS, "whole_node": {"type": "bool", "default": True}}


def main() -> None:
    _module.run("bootstrap", OPTIONS, **_module.NODE_RULES)


if __name__ == "__main__":
    main()
