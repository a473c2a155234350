#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: defragment
short_description: Compact and defragment etcd
version_added: 0.2.0
description:
  - Runs on any server. It compacts etcd's history, and defragments the members in turn, each only if the others can
    spare it.
  - It disarms the alarm C(NOSPACE) if every member then has room, and fails if that alarm still holds.
options: {}
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Give etcd's free room back
  kubekeel.cluster.defragment:
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
members:
  description: Each member's size and quota afterwards, in words.
  returned: success, except in check mode
  type: dict
"""

from ..module_utils import _module

OPTIONS: dict[str, object] = {}


def main() -> None:
    _module.run("defragment", OPTIONS)


if __name__ == "__main__":
    main()
