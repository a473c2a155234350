#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: snapshot
short_description: Take a verified snapshot of etcd
version_added: 0.1.0
description:
  - Runs on any server. If the node has C(keel_s3_url), the snapshot is copied there too.
  - A copy in S3 or on the controller is sealed in the format of C(age), with the server token as its passphrase.
  - No copy leaves the host while a generated token has never been exported.
options:
  state:
    description:
      - V(listed) takes none, and tells which ones are on this host and in its S3 storage.
      - V(copied) takes and copies one only if S3 has no recent one of this host that opens with the present token.
    type: str
    choices: [taken, listed, copied]
    default: taken
    version_added: 0.2.0
  dest:
    description: A file or directory on the controller to fetch it to.
    type: path
  known_token_id:
    description:
      - What M(kubekeel.cluster.credentials) has just returned under that name.
      - It shows that the operator holds the token even while etcd is too full to note that.
    type: str
    default: ""
  handover:
    description: Set by the action plugin, to the directory that it fetches from.
    type: str
    default: ""
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Take a snapshot and fetch it
  kubekeel.cluster.snapshot:
    dest: backups/monday.db
"""

RETURN = r"""
changes:
  description: What was done or, in check mode, would be.
  returned: success
  type: list
  elements: str
path:
  description: The snapshot on the server.
  returned: success, except in check mode
  type: str
sha256:
  description: The checksum of that file.
  returned: success, except in check mode
  type: str
snapshots:
  description: The C(path), C(size) and time C(taken) of each one on this host, the oldest first.
  returned: with O(state=listed)
  type: list
  elements: dict
  version_added: 0.2.0
urls:
  description: Those in S3. If it cannot be asked, C(s3_error) tells why.
  returned: with O(state=listed)
  type: list
  elements: str
  version_added: 0.2.0
url:
  description: Its copy in S3.
  returned: if the node has S3 storage
  type: str
dest:
  description: Its copy on the controller.
  returned: with O(dest)
  type: str
"""

from ..module_utils import _module

OPTIONS = {
    "state": {"type": "str", "choices": ["taken", "listed", "copied"], "default": "taken"},
    "dest": {"type": "path"},
    "handover": {"type": "str", "default": ""},
    "known_token_id": {"type": "str", "default": "", "no_log": False},
}


def main() -> None:
    _module.run("snapshot", OPTIONS)


if __name__ == "__main__":
    main()
