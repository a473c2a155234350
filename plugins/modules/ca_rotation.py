#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: ca_rotation
short_description: Move a rotation of CAs, keys or the token on
version_added: 0.1.0
description:
  - Runs on any server. It moves the record through C(stage), C(trust), C(sign) and C(retire), as far as the
    members have confirmed, and returns those that are RV(waiting).
  - Run M(kubekeel.cluster.join) on those, servers one at a time, and call this again with O(start=false),
    until none is waiting.
options:
  parts:
    description: What to replace. By default, the four CAs and the service-account key.
    type: list
    elements: str
    choices: [server, client, front_proxy, etcd, service_account, encryption, token]
    default: []
  id:
    description: Names the rotation. One that has finished is not repeated.
    type: str
    default: ""
  until:
    description: Hold after this phase.
    type: str
    choices: [stage, trust, sign, retire]
    default: retire
  rollback:
    description: Go back to the old keys. Not possible from C(retire) on.
    type: bool
    default: false
  skip:
    description: Agents not to wait for. They heal by themselves when they return.
    type: list
    elements: str
    default: []
  start:
    description: Begin a rotation if none is under way. If false, fail with the members that still have not confirmed.
    type: bool
    default: true
  new_token:
    description: The next server token, for the part V(token). It is generated if not given.
    type: str
extends_documentation_fragment: [kubekeel.cluster.common, kubekeel.cluster.common.authorities]
"""

EXAMPLES = r"""
- name: Stage a new etcd CA
  kubekeel.cluster.ca_rotation:
    parts: [etcd]
    until: stage
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
phase:
  description: The rotation's phase; empty if none is under way. C(rotation_id) comes with it.
  returned: success
  type: str
waiting:
  description: The names of the nodes that have not confirmed the phase, with etcd's leader last.
  returned: success
  type: list
  elements: str
notes:
  description: What an operator should know, such as the credentials that C(retire) will end.
  returned: success
  type: list
  elements: str
access:
  description: What M(kubekeel.cluster.credentials) takes under that name. It holds no secret.
  returned: if a rotation was under way and the datastore answers, except in check mode
  type: dict
rehearsal:
  description: For M(kubekeel.cluster.join), which then tells what each node would write and restart.
  returned: in check mode, if the record would change
  type: dict
snapshots:
  description: Where the snapshot that this call has taken lies, in words.
  returned: if it has taken one
  type: list
  elements: str
  version_added: 0.2.0
"""

from ..module_utils import _module

_PARTS = ["server", "client", "front_proxy", "etcd", "service_account", "encryption", "token"]
OPTIONS = {
    **_module.AUTHORITY_OPTIONS,
    "parts": {"type": "list", "elements": "str", "choices": _PARTS, "default": []},
    "id": {"type": "str", "default": ""},
    "until": {"type": "str", "choices": ["stage", "trust", "sign", "retire"], "default": "retire"},
    "rollback": {"type": "bool", "default": False},
    "skip": {"type": "list", "elements": "str", "default": []},
    "start": {"type": "bool", "default": True},
    "new_token": _module.SECRET,
}


def main() -> None:
    _module.run("ca_rotation", OPTIONS)


if __name__ == "__main__":
    main()
