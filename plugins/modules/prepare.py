#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: prepare
short_description: Install what a node needs
version_added: 0.1.0
description:
  - Installs distribution packages, the Kubernetes and etcd binaries, image archives and the C(kubekeel) command.
  - It needs no cluster, gives the host no identity and restarts nothing.
options:
  roles:
    description: What the host is to be able to do.
    type: list
    elements: str
    choices: [server, agent, etcd, control_plane, worker]
    default: [server]
  settings:
    description:
      - Variables by their name without C(keel_). This module uses the versions, such as C(kubernetes_version),
        those that decide on packages, such as C(install_packages), and C(artifacts_dir), C(mirror) and C(no_proxy).
    type: dict
    default: {}
  private_settings:
    description: The settings that may hold secrets, as JSON text. This module uses C(http_proxy).
    type: str
  standby:
    description: On a blank host, wait for C(/etc/kubekeel/join.yaml), with the node's O(settings) as its defaults.
    type: bool
    default: false
  survey:
    description: The host's result of M(kubekeel.cluster.node_info), which saves asking again.
    type: dict
  shipment:
    description: Set by the action plugin, to the files that it has copied to the host.
    type: dict
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Prepare an image that can join without SSH
  kubekeel.cluster.prepare:
    standby: true
    settings:
      kubernetes_version: "1.34.3"
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
"""

from ..module_utils import _module

OPTIONS = {
    "roles": {**_module.ROLES, "default": ["server"]},
    "settings": {"type": "dict", "default": {}},
    "private_settings": _module.SECRET,
    "standby": {"type": "bool", "default": False},
    "survey": {"type": "dict"},
    "shipment": {"type": "dict"},
}


def main() -> None:
    _module.run("prepare", OPTIONS)


if __name__ == "__main__":
    main()
