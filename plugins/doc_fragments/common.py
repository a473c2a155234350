# GNU General Public License v3.0 or later (see LICENSE)
"""Documentation that several modules share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
author: The kubekeel.cluster developers
options:
  package:
    description: Set by the action plugin, to the path of this release's node package, which holds the module's code.
    type: str
    default: ""
  package_upload:
    description: Set by the action plugin, to a temporary copy of O(package) on a host that lacks it.
    type: str
    default: ""
  progress_to:
    description: Set by the action plugin, to where the module tells what it waits for.
    type: str
    default: ""
  from_run:
    description: Set by the collection's roles, to have the action plugin take the other options from the run's plan.
    type: str
    default: ""
attributes:
  check_mode:
    description: Tells what a real run would change, and changes nothing.
    support: full
  diff_mode:
    description: Shows changed configuration. Certificates appear by names, expiry and fingerprint; keys by name only.
    support: full
notes:
  - On the host it runs as root, with the distribution's C(/usr/bin/python3).
"""

    CONTROLLER = r"""
author: The kubekeel.cluster developers
options: {}
attributes:
  check_mode:
    description: It changes no host, and works in check mode as in a real run.
    support: full
"""

    NODE = r"""
options:
  roles:
    description: What the node does. V(server) is all of V(etcd), V(control_plane) and V(worker). A blank host needs it.
    type: list
    elements: str
    choices: [server, agent, etcd, control_plane, worker]
  settings:
    description:
      - Variables by their name without C(keel_), such as C(node_name) or C(apiserver_args).
      - They replace the node's saved settings. Without this option, those are kept.
    type: dict
  private_settings:
    description: The settings C(http_proxy), C(registry_auth) and C(extra_files), which may hold secrets, as JSON text.
    type: str
  s3_access_key:
    description: For the setting C(s3_url). Without this option, the node's saved keys are kept.
    type: str
  s3_secret_key:
    description: The secret of O(s3_access_key).
    type: str
"""

    SNAPSHOT = r"""
options:
  snapshot:
    description:
      - A file on the controller, a snapshot on this host, an C(s3://) URL or V(latest). To restore, also V(survivor).
    type: str
    default: latest
  token:
    description: The server token that the snapshot was taken under. By default, those of O(token_file) and of the host.
    type: str
  new_token:
    description: Another server token to try, such as the one that has replaced O(token).
    type: str
    version_added: 0.2.0
  token_file:
    description: A file on the controller with the server token. The earlier tokens beside it are tried too.
    type: path
    version_added: 0.2.0
  other_tokens:
    description: Set by the action plugin, from O(token_file).
    type: str
    version_added: 0.2.0
  cluster_id:
    description: The cluster that the hosts belong to, if any. V(latest) is of that cluster.
    type: str
    default: ""
  line:
    description: The line of that cluster, as C(membership.line) of M(kubekeel.cluster.node_info) tells it.
    type: int
    default: 0
    version_added: 0.2.0
  tell_needs:
    description: If the host lacks the programs of the snapshot's versions, return those in C(needs), and do not fail.
    type: bool
    default: false
    version_added: 0.2.0
  upload:
    description: Set by the action plugin, to where it has put the controller's file.
    type: str
    default: ""
  modified:
    description: Set by the action plugin, to the time of that file.
    type: int
    default: 0
    version_added: 0.2.0
"""

    AUTHORITIES = r"""
options:
  server_ca:
    description: An organisation's own CA for serving certificates, as PEM with its key and its chain up to the root.
    type: str
  client_ca:
    description: The same, for client certificates.
    type: str
  front_proxy_ca:
    description: The same, for the aggregation layer.
    type: str
  etcd_ca:
    description: The same, for etcd.
    type: str
  ca_passphrase:
    description: Opens those of the keys that are encrypted.
    type: str
"""
