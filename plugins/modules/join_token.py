#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: join_token
short_description: List and revoke join tokens
version_added: 0.1.0
description:
  - Runs on any server. M(kubekeel.cluster.credentials) creates join tokens.
options:
  revoke:
    description: The id of a token to revoke. Nodes that have joined with it stay.
    type: str
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: List the join tokens
  kubekeel.cluster.join_token:
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
tokens:
  description: Each token's C(id), C(state), C(created), C(expires) and C(nodes).
  returned: success
  type: list
  elements: dict
"""

from ..module_utils import _module

OPTIONS = {"revoke": {"type": "str"}}


def main() -> None:
    _module.run("join_token", OPTIONS)


if __name__ == "__main__":
    main()
