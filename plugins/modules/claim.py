#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: claim
short_description: Claim a server for one founder
version_added: 0.1.0
description:
  - Before founding, a run claims every server in the order of their names. A claim for another founder fails,
    so two runs with a server in common never found two clusters.
options:
  founder:
    description: The founder's node name and address, as C(NAME (ADDRESS)).
    type: str
    required: true
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Claim the server
  kubekeel.cluster.claim:
    founder: s1 (192.0.2.11)
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
"""

from ..module_utils import _module

OPTIONS = {"founder": {"type": "str", "required": True}}


def main() -> None:
    _module.run("claim", OPTIONS)


if __name__ == "__main__":
    main()
