#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: verify_backup
short_description: Prove that a snapshot restores
version_added: 0.2.0
description:
  - Opens the snapshot in a private etcd and API server, lists every kind, and decrypts every Secret.
  - Runs on an etcd host, or on a blank host that is prepared as one. It leaves nothing behind, also if it is killed.
extends_documentation_fragment:
  - kubekeel.cluster.common
  - kubekeel.cluster.common.node
  - kubekeel.cluster.common.snapshot
"""

EXAMPLES = r"""
- name: Prove the newest snapshot
  kubekeel.cluster.verify_backup:
    snapshot: latest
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
cluster_name:
  description: The cluster that it is of.
  returned: success
  type: str
versions:
  description: Its C(kubernetes_version) and C(etcd_version).
  returned: success
  type: dict
kinds:
  description: The number of kinds that were listed.
  returned: success
  type: int
counts:
  description: The number of objects of each kind that has any.
  returned: success
  type: dict
unread:
  description: The custom kinds that cannot be read without their conversion webhook.
  returned: success
  type: list
  elements: str
"""

from ..module_utils import _module

OPTIONS = _module.SNAPSHOT_OPTIONS


def main() -> None:
    _module.run("verify_backup", OPTIONS, **_module.NODE_RULES)


if __name__ == "__main__":
    main()
