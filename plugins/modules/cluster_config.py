#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_config
short_description: Configure the cluster through its API
version_added: 0.1.0
author: The kubekeel.cluster developers
description:
  - On any server, it applies the role bindings and CoreDNS, and sets the nodes' labels and taints.
  - It returns when the nodes are Ready and CoreDNS is available.
options:
  nodes:
    description: The nodes to wait for, each with its C(name) and optional C(roles), C(labels) and C(taints).
    type: list
    elements: dict
    default: []
  manifests:
    description:
      - Objects to apply server-side, in their order, as the JSON text of a list. It may hold Secrets.
      - One that has the name of a role binding or a CoreDNS object of ours takes its place.
    type: str
extends_documentation_fragment:
  - kubekeel.cluster.common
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
access:
  description: What M(kubekeel.cluster.credentials) takes under that name. It holds no secret.
  returned: success, except in check mode on a blank host
  type: dict
"""

from ..module_utils import _module
from ..module_utils._core import formats, values
from ..module_utils._core.components.labels_and_taints import LabelsAndTaints
from ..module_utils._core.outcome import Change, Outcome
from ..module_utils._host.store import node_files
from ..module_utils._steps.cluster import manifests

OPTIONS = {"nodes": {"type": "list", "elements": "dict", "default": []}, "manifests": _module.SECRET}


def step(params: _module.Params, dry_run: bool) -> Outcome:
    theirs = _module.parsed(params, "manifests", values.objects)
    if dry_run and not node_files.has_joined():
        named = (Change("apply", manifests.label(each)) for each in theirs)
        return Outcome((Change("apply", "role bindings, node labels and CoreDNS"), *named))
    from ..module_utils._steps.cluster import cluster_config

    return cluster_config.run(
        [formats.build(LabelsAndTaints, each, "A node") for each in params["nodes"]], theirs, dry_run=dry_run
    )


def main() -> None:
    _module.run(OPTIONS, step)


if __name__ == "__main__":
    main()
