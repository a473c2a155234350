"""What a node may confirm: that its running services, and its pods' tokens, follow the record on its disk."""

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
from ..._core.pki import node_certificates
from ..._host.linux import commands
from ..._host.store import node_files, revisions
from . import converge

_LONGEST_TOKEN = 16 * 1024
_POD_TOKEN_SECONDS = 120


class UnconfirmedError(KeelError):
    """Something on the node still uses an earlier record."""


def _key_id(path: Path) -> str:
    # The pod may end meanwhile, and its other files are anything at all.
    with contextlib.suppress(OSError), path.open("rb") as stream:
        return tokens.signing_key_id(stream.read(_LONGEST_TOKEN))
    return ""


def _pods_with_old_tokens(trust: Record) -> list[str]:
    if trust.rotation.step not in (TOKENS, UNTOKENS):
        return []
    leaving = trust.outgoing(SERVICE_ACCOUNT)
    found = set()
    for volume in Path(layout.KUBELET_DATA, "pods").glob("*/volumes/kubernetes.io~projected/*/..data"):
        with contextlib.suppress(OSError):
            if any(_key_id(path) in leaving for path in volume.resolve().rglob("*")):
                found.add(volume.parents[3].name)
    return sorted(found)


def now() -> Confirmation:
    own = node_files.require()
    stale = [name for name in converge.plan(Revision(own.files)).restart if name != units.SYNC]
    if stale or revisions.is_unverified():
        raise UnconfirmedError("Its services have not all taken up its configuration. Run site.")
    pods = _pods_with_old_tokens(own.trust)
    if pods:
        raise UnconfirmedError(
            f"The pods with UID {', '.join(pods)} still hold tokens of the outgoing key. Delete them, and run again."
        )
    return Confirmation(*own.trust.version, node_certificates.first_expiry(own.node, own.trust, own.files))


def soon() -> Confirmation:
    return commands.retry(now, UnconfirmedError, _POD_TOKEN_SECONDS, pause=1)
