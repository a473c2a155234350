#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_check
short_description: Ask the binaries of an upgrade what they reject and no longer serve
version_added: 0.2.0
description:
  - Runs on a node, changes nothing, and does the same in check mode.
  - It starts each new binary with the node's settings, with no network, no privilege and only copies of files.
  - It only reports. The entry point C(check_upgrade) of the role C(kubekeel.cluster.node) judges, and refuses.
options:
  state:
    description: V(looked) tells which components an upgrade would change here. V(tried) starts their new binaries.
    type: str
    choices: [looked, tried]
    default: looked
  settings:
    description: The node's variables by their name without C(keel_), with the new versions.
    type: dict
    required: true
  private_settings:
    description: The settings that may hold secrets, as JSON text.
    type: str
  nodes:
    description: With V(looked), the API servers that are not among these nodes are asked for their metrics too.
    type: list
    elements: str
  components:
    description: With V(tried), the components to start.
    type: list
    elements: str
    choices: [etcd, apiserver, controller-manager, scheduler, kubelet, proxy]
    default: []
  with_usage:
    description: With V(tried) and the API server, also read the versions in etcd and in Helm's releases.
    type: bool
    default: false
  lacking:
    description: With V(tried), the binaries of RV(lacking) to copy from C(artifacts_dir) for this task.
    type: list
    elements: dict
    default: []
  architecture:
    description: The host's architecture, as C(uname -m) tells it, for O(lacking).
    type: str
    choices: [x86_64, aarch64]
    default: x86_64
  folder:
    description: Set by the action plugin, to a directory on the host that ends with the task.
    type: str
    default: ""
  uploads:
    description: Set by the action plugin, to the files that it has copied to the host.
    type: dict
    default: {}
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: See whether the next kubelet takes this node's settings
  kubekeel.cluster.upgrade_check:
    state: tried
    components: [kubelet]
    settings:
      kubernetes_version: "1.34.3"
  register: tried
  failed_when: tried.rejections | length > 0
"""

RETURN = r"""
changes:
  description: Always empty.
  returned: success
  type: list
  elements: str
digests:
  description: For each component that would change, a digest that is the same on nodes with the same settings.
  returned: with V(looked)
  type: dict
lacking:
  description: For each of those components, the binaries that the host does not have yet.
  returned: with V(looked)
  type: dict
loses_apis:
  description: Whether this host's API server moves to a new minor version, as which none runs yet.
  returned: with V(looked)
  type: bool
requests:
  description: The deprecated, alpha and beta resources that API servers were asked for, and by whom.
  returned: with V(looked)
  type: list
  elements: dict
rejections:
  description: The settings that a new binary rejects, each with its words.
  returned: with V(tried)
  type: list
  elements: dict
usage:
  description: What is served now and after the upgrade, and the versions in etcd and in Helm's releases.
  returned: with V(tried)
  type: dict
"""

from ..module_utils import _module

_COMPONENTS = ["etcd", "apiserver", "controller-manager", "scheduler", "kubelet", "proxy"]
OPTIONS = {
    "state": {"type": "str", "choices": ["looked", "tried"], "default": "looked"},
    "settings": {"type": "dict", "required": True},
    "private_settings": _module.SECRET,
    "nodes": {"type": "list", "elements": "str"},
    "components": {"type": "list", "elements": "str", "choices": _COMPONENTS, "default": []},
    "with_usage": {"type": "bool", "default": False},
    "lacking": {"type": "list", "elements": "dict", "default": []},
    "architecture": {"type": "str", "choices": ["x86_64", "aarch64"], "default": "x86_64"},
    "folder": {"type": "str", "default": ""},
    "uploads": {"type": "dict", "default": {}},
}


def main() -> None:
    _module.run("upgrade_check", OPTIONS)


if __name__ == "__main__":
    main()
