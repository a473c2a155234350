#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: revocation
short_description: Revoke certificates, and list those that were issued to people
version_added: 0.2.0
description:
  - Runs on any server. Each server's sync service enforces a revocation within seconds.
  - It refuses an unknown id, a certificate of another cluster and a server's own identity, and then revokes nothing.
options:
  state:
    description:
      - V(revoked) writes the revocations into the bootstrap record.
      - V(enforced) returns once this server refuses all that is revoked, and has ended its open requests.
      - V(verified) returns once every API server that is up refuses it, apart from those of O(servers).
      - V(cleared) notes that the hosts of the O(servers), which were removed in this run, have been reset.
      - V(listed) changes nothing, and returns the credentials that still work.
    type: str
    choices: [revoked, enforced, verified, cleared, listed]
    default: revoked
  credentials:
    description: Ids, C(user:NAME) or C(node:NAME). A name stands for every certificate that it has got so far.
    type: list
    elements: str
    default: []
  certificates:
    description: Client certificates to revoke.
    type: list
    elements: dict
    default: []
    suboptions:
      source:
        description: What a message calls it, such as its file.
        type: str
        required: true
      certificate:
        description: One or more, as PEM. Those of other clusters are passed over, if one is of this cluster.
        type: str
        required: true
  servers:
    description: Node names, for V(verified) and V(cleared).
    type: list
    elements: str
    default: []
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Revoke every certificate that alice has
  kubekeel.cluster.revocation:
    credentials: ["user:alice"]
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
notes:
  description: What has become of each entry.
  returned: for V(revoked) and V(enforced)
  type: list
  elements: str
down:
  description: The servers whose API server is down, and enforces the revocations from its start.
  returned: for V(verified)
  type: list
  elements: str
exposed:
  description: The removed servers whose hosts may still hold a key that is in use.
  returned: for V(cleared)
  type: list
  elements: str
credentials:
  description: Each one's C(id), C(user), C(groups), C(issued), C(server) and C(expires).
  returned: for V(listed)
  type: list
  elements: dict
"""

from ..module_utils import _module

_WORDS = {"type": "list", "elements": "str", "default": [], "no_log": False}
_CERTIFICATE = {name: {"type": "str", "required": True} for name in ("source", "certificate")}
OPTIONS = {
    "state": {"type": "str", "choices": ["revoked", "enforced", "verified", "cleared", "listed"], "default": "revoked"},
    "credentials": _WORDS,
    "certificates": {"type": "list", "elements": "dict", "default": [], "options": _CERTIFICATE},
    "servers": _WORDS,
}


def main() -> None:
    _module.run("revocation", OPTIONS)


if __name__ == "__main__":
    main()
