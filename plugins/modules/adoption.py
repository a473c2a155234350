#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: adoption
short_description: Take one step of adopting a kubeadm cluster
version_added: 0.2.0
description:
  - The playbook C(adopt) calls these in order. Each can be repeated.
  - In check mode it does nothing. M(kubekeel.cluster.node_info) tells what it would find.
options:
  state:
    description:
      - V(renewed) renews the expired certificates of kubeadm's API server and etcd, in their places.
      - V(etcd_key) returns the key of etcd's CA. Use it with C(no_log).
      - V(recorded), on one control-plane host, saves a snapshot and writes the bootstrap record.
      - V(server) replaces this host's control plane and etcd, and V(node) its kubelet, containerd and kube-proxy.
        Before the first V(node), V(fenced) has kubeadm's kube-proxy keep off adopted nodes.
      - V(committed) ends the way back. Once every server is updated, V(encrypted) rewrites the Secrets and deletes
        the bootstrap tokens. After another update, V(retired) moves this host's kubeadm credentials aside.
      - V(node_undone), V(server_undone), V(erased) and V(forgotten) roll back. V(erased) is for the host that wrote
        the record, once all others are V(forgotten).
    type: str
    choices: [renewed, etcd_key, recorded, server, fenced, node, committed, encrypted, retired, node_undone,
              server_undone, erased, forgotten]
    required: true
  cluster:
    description: With V(recorded), the cluster-wide variables as C(shared), and the list of C(servers).
    type: dict
  etcd_ca:
    description: With V(recorded), the key of etcd's CA, if this host lacks it.
    type: str
  token:
    description: The token to enrol with or, with V(recorded), the cluster's server token.
    type: str
  urls:
    description: The join servers.
    type: list
    elements: str
    default: []
  health_timeout:
    description: How long services may take to be healthy.
    type: str
    default: 2m
extends_documentation_fragment: [kubekeel.cluster.common, kubekeel.cluster.common.node]
"""

EXAMPLES = r"""
- name: Move kubeadm's credentials aside, if an adoption has left any
  kubekeel.cluster.adoption:
    state: retired
"""

RETURN = r"""
changes:
  description: What was done.
  returned: success
  type: list
  elements: str
etcd_ca:
  description: The key of etcd's CA.
  returned: with V(etcd_key)
  type: str
expiring:
  description: This host's snapshots from before the Secrets were encrypted anew, which expire.
  returned: with V(retired)
  type: list
  elements: str
kept:
  description: Other copies of etcd's data on this host, which are the operator's to delete.
  returned: with V(retired)
  type: list
  elements: str
snapshot:
  description: The path of the snapshot from before the record.
  returned: when V(recorded) has written the record
  type: str
"""

from ..module_utils import _module

_FORWARD = ["renewed", "etcd_key", "recorded", "server", "fenced", "node", "committed", "encrypted", "retired"]
OPTIONS = {
    **_module.NODE_OPTIONS,
    "state": {
        "type": "str",
        "choices": [*_FORWARD, "node_undone", "server_undone", "erased", "forgotten"],
        "required": True,
    },
    "cluster": {"type": "dict"},
    "etcd_ca": _module.SECRET,
    "urls": {"type": "list", "elements": "str", "default": []},
    "health_timeout": _module.HEALTH_TIMEOUT,
}


def main() -> None:
    needs = [("state", "recorded", ["cluster"])]
    needs += [("state", state, ["settings", "roles"]) for state in ("recorded", "server", "node")]
    _module.run("adoption", OPTIONS, required_if=needs, **_module.NODE_RULES)


if __name__ == "__main__":
    main()
