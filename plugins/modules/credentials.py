#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: credentials
short_description: Get a kubeconfig or a token from a server
version_added: 0.1.0
description:
  - The only module that returns secrets. Its task must set C(no_log).
  - A secret with a destination is written to that file on the controller, with mode 0600, and is not returned.
    What it replaces in that file is kept beside it, unless that is an earlier kubeconfig of the same holder.
options:
  kubeconfig:
    description: Get an administrator's kubeconfig.
    type: bool
    default: false
  kubeconfig_dest:
    description:
      - Its file. Only this cluster's credentials, CAs and addresses in it are replaced, and the administrator's
        certificate is kept for as long as it is good.
      - A person's kubeconfig does not share a file with anyone else's. If the file is taken, the new one is written
        beside it, and RV(kubeconfig_dest) says where.
    type: path
  user:
    description: Make the kubeconfig for this person, with a new certificate each time, and not for the administrator.
    type: str
    default: ""
    version_added: 0.2.0
  groups:
    description: That person's groups.
    type: list
    elements: str
    default: []
    version_added: 0.2.0
  kubeconfig_ttl:
    description: How long that person's certificate is valid.
    type: str
    default: 8h
    version_added: 0.2.0
  server_token:
    description: Get the server token, with and without the CA pin.
    type: bool
    default: false
  server_token_dest:
    description: The file for the token without the pin.
    type: path
  pinned_server_token_dest:
    description: The file for the token with the pin, with which a server joins without SSH.
    type: path
  join_token:
    description: Create a join token for agents.
    type: bool
    default: false
  join_token_dest:
    description: Its file.
    type: path
  ttl:
    description: How long the join token is valid. V(0) is for ever.
    type: str
    default: 24h
  nodes:
    description: Limit the join token to these node names, and let it take them over from machines that are gone.
    type: list
    elements: str
    default: []
  token:
    description:
      - The server token that the operator holds. If it is the cluster's newest, snapshots may leave the servers.
      - It stays on the controller.
    type: str
  default_token_dest:
    description:
      - Without O(server_token_dest), write the server token to this file, unless O(token) is given.
      - With O(token), it is written only if the cluster has a generated token that the operator has never had.
    type: path
    version_added: 0.2.0
  token_digest:
    description: Set by the action plugin, from O(token) or from the token that it has written.
    type: str
  token_is_known:
    description: Note, unchecked, that the operator holds the cluster's newest server token. Prefer O(token).
    type: bool
    default: false
  access:
    description:
      - What M(kubekeel.cluster.cluster_config) has just returned under that name.
      - If it shows that O(kubeconfig_dest) is up to date, and nothing else is asked for, the host is not contacted.
        Then RV(join_urls) is not returned.
    type: dict
  certificate:
    description: Set by the action plugin, to the certificates in O(kubeconfig_dest).
    type: str
    default: ""
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Write the kubeconfig
  kubekeel.cluster.credentials:
    kubeconfig: true
    kubeconfig_dest: admin.kubeconfig
  no_log: true
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
kubeconfig:
  description: The kubeconfig.
  returned: if asked for without a destination
  type: dict
kubeconfig_dest:
  description: The file that holds the kubeconfig.
  returned: with O(kubeconfig_dest)
  type: str
kubeconfig_context:
  description: A context of this cluster in that file, if its current context leads to another cluster; else empty.
  returned: with O(kubeconfig_dest)
  type: str
credential_id:
  description: The public id by which the kubeconfig's certificate is listed and revoked.
  returned: with a kubeconfig, if the host was contacted
  type: str
  version_added: 0.2.0
server_token:
  description: The server token. C(pinned_server_token) comes with it.
  returned: if asked for without a destination
  type: str
join_token:
  description: The new join token.
  returned: if asked for without a destination, except in check mode
  type: str
join_token_id:
  description: The public id by which the join token is listed and revoked.
  returned: with a new join token
  type: str
token_unexported:
  description: Whether the server token was generated, and exists nowhere but on the servers.
  returned: success
  type: bool
known_token_id:
  description: The public id of the cluster's token that the operator was seen to hold; empty if there is none.
  returned: if the host was contacted
  type: str
join_urls:
  description: The URLs of the join servers.
  returned: success
  type: list
  elements: str
"""

from ..module_utils import _module

_FLAG = {"type": "bool", "default": False, "no_log": False}
_DESTINATIONS = ("kubeconfig", "server_token", "pinned_server_token", "join_token")
OPTIONS = {
    "kubeconfig": _FLAG,
    "user": {"type": "str", "default": ""},
    "groups": {"type": "list", "elements": "str", "default": []},
    "kubeconfig_ttl": {"type": "str", "default": "8h"},
    "server_token": _FLAG,
    "join_token": _FLAG,
    "token": _module.SECRET,
    "token_digest": _module.SECRET,
    "token_is_known": _FLAG,
    **{f"{name}_dest": {"type": "path", "no_log": False} for name in _DESTINATIONS},
    "default_token_dest": {"type": "path", "no_log": False},
    "ttl": {"type": "str", "default": "24h"},
    "nodes": {"type": "list", "elements": "str", "default": []},
    "access": {"type": "dict"},
    "certificate": {"type": "str", "default": ""},
}


def main() -> None:
    _module.run("credentials", OPTIONS)


if __name__ == "__main__":
    main()
