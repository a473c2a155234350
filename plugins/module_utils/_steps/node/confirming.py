"""A node confirms that its running services, and its pods' tokens, follow the record on its disk."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ..._core import layout
from ..._core.components import units
from ..._core.components.render import Revision
from ..._core.errors import KeelError
from ..._core.model import tokens
from ..._core.model.record import SERVICE_ACCOUNT, TOKENS, UNTOKENS, Record
from ..._core.model.state import Confirmation
from ..._core.network import stale_credentials
from ..._core.pki import node_certificates
from ..._host.host import Host
from ..._host.linux import cni_files
from ..._host.store import node_files, node_package, revisions
from . import converge

_LONGEST_TOKEN = 16 * 1024
_POD_TOKEN_SECONDS = 120


class UnconfirmedError(KeelError):
    """Something on the node still uses an earlier record."""


def _key_id(host: Host, path: Path) -> str:
    # The pod may end meanwhile, and its other files are anything at all.
    with contextlib.suppress(OSError), host.disk.open(path, "rb") as stream:
        return tokens.signing_key_id(stream.read(_LONGEST_TOKEN))
    return ""


def _pods_with_old_tokens(host: Host, trust: Record) -> list[str]:
    if trust.rotation.step not in (TOKENS, UNTOKENS):
        return []
    outgoing, found = trust.outgoing(SERVICE_ACCOUNT), set()
    for volume in host.disk.glob(f"{layout.KUBELET_DATA}/pods", "*/volumes/kubernetes.io~projected/*/..data"):
        with contextlib.suppress(OSError):
            if any(_key_id(host, path) in outgoing for path in host.disk.glob(host.disk.resolve(volume), "**/*")):
                found.add(volume.parents[3].name)
    return sorted(found)


def stale_plugin_files(host: Host, trust: Record) -> dict[str, str]:
    if trust.rotation.step not in stale_credentials.STEPS:
        return {}
    return stale_credentials.among(cni_files.everything(host.disk), trust, host.clock.now())


def now(host: Host) -> Confirmation:
    node_state = node_files.require(host)
    trust = node_state.trust
    stale = [name for name in converge.plan(host, Revision(node_state.files)).restart if name != units.SYNC]
    package, note = node_state.config.package, node_package.note(host.disk)
    if stale or revisions.is_unverified(host):
        cure = "It is trying the cluster's package." if note.is_under_way else "Run site."
        raise UnconfirmedError(f"Its services have not all taken up its configuration. {cure}")
    pods = _pods_with_old_tokens(host, trust)
    if pods:
        raise UnconfirmedError(
            f"The pods with UID {', '.join(pods)} still hold tokens of the outgoing key. Delete them, and run again."
        )
    return Confirmation(
        *trust.version,
        node_certificates.first_expiry(node_state.node, trust, node_state.files),
        node_package.digest_of(host.disk, package),
        note.failed if note.package == package else "",
        node_certificates.have_marks(node_state.node, trust, node_state.files),
        node_certificates.etcd_serials(node_state.node, trust, node_state.files),
        cni_files.has_other_network(host.disk),
        stale_plugin_files(host, trust),
        is_ephemeral=node_state.config.settings.node_ephemeral,
    )


def soon(host: Host) -> Confirmation:
    return host.clock.retry(lambda: now(host), UnconfirmedError, _POD_TOKEN_SECONDS, pause=0.3)
