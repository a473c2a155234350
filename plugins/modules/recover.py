#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: recover
short_description: Bring a namespace back from a snapshot
version_added: 0.2.0
description:
  - Runs on an etcd host, and creates in the running cluster what the snapshot has in that namespace and it lacks.
  - It replaces and deletes nothing. An object that cannot be made is listed, and does not fail the task.
options:
  namespace:
    description: The namespace.
    type: str
    required: true
extends_documentation_fragment:
  - kubekeel.cluster.common
  - kubekeel.cluster.common.node
  - kubekeel.cluster.common.snapshot
"""

EXAMPLES = r"""
- name: Bring back what the namespace default has lost
  kubekeel.cluster.recover:
    snapshot: latest
    namespace: default
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
snapshot:
  description: The path or URL of the snapshot that was opened.
  returned: success
  type: str
taken:
  description: Its time, in seconds since 1970.
  returned: success
  type: int
made:
  description: The C(kind) and C(name) of each object that was made or, in check mode, would be, with a C(remark).
  returned: success
  type: list
  elements: dict
left_out:
  description: Those that were left out, with the reason as C(remark).
  returned: success
  type: list
  elements: dict
not_made:
  description: Those that the cluster has refused, likewise.
  returned: success
  type: list
  elements: dict
"""

from ..module_utils import _module

OPTIONS = {**_module.SNAPSHOT_OPTIONS, "namespace": {"type": "str", "required": True}}


def main() -> None:
    _module.run("recover", OPTIONS, **_module.NODE_RULES)


if __name__ == "__main__":
    main()
