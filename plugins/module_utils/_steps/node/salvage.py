from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

from ..._core import formats, layout
from ..._core.components import units
from ..._core.errors import KeelError
from ..._core.formats import NewerFormatError
from ..._core.model import state
from ..._core.model.record import Record
from ..._core.model.state import Identity, NodeConfig, Peer, ServerList
from ..._host.host import Host
from ..._host.linux import unit_links
from ..._host.store import revisions
from ..._host.store.node_files import NodeState

T = TypeVar("T")


@dataclass(frozen=True)
class Salvaged:
    identity: Identity
    # Stand-ins replace what `site` writes anew. None means that only the cluster can give back what is lost.
    node_state: NodeState | None
    damage: str


def _parsed(kind: type[T], text: str, path: str) -> T | None:
    try:
        return formats.loads(kind, text, path)
    except NewerFormatError:
        raise
    except KeelError:
        return None


def _in(files: dict[str, str], kind: type[T], name: str) -> T | None:
    return _parsed(kind, files.get(name, ""), layout.current(name))


def _identity(host: Host, files: dict[str, str]) -> Identity | None:
    """Joining writes the identity before it enables a unit, and leaving disables units first, so they show its loss."""
    text = host.disk.read(layout.IDENTITY)
    if identity := _parsed(Identity, text, layout.IDENTITY):
        return identity
    node, trust = _in(files, Peer, state.PEER_FILE), _in(files, Record, state.TRUST_FILE)
    if node and trust and unit_links.is_enabled(host, units.service(units.SYNC)):
        return Identity(node, trust.cluster_id, trust.epoch, state.JOINED, complete=True)
    return formats.loads(Identity, text, layout.IDENTITY) if text else None


def _record(node: Peer, files: dict[str, str]) -> Record | None:
    """A server needs the whole record, and an agent its public part."""
    if not node.is_server:
        return _in(files, Record, state.TRUST_FILE)
    # A node has this library, and the survey of a blank host never comes here.
    from ..._core.pki import sealing

    try:
        return sealing.unseal(files.get(state.SEALED_FILE, ""), files.get(state.TOKEN_FILE, "").splitlines()[::-1])
    except NewerFormatError:
        raise
    except KeelError:
        return None


def _mended(node: Peer, files: dict[str, str]) -> dict[str, str] | None:
    record = _record(node, files)
    if record is None:
        return None
    stand_ins = {
        state.TRUST_FILE: record.public(),
        state.CONFIG_FILE: NodeConfig.first(record, node, record.carried.for_node(node.name, {})),
        state.DIRECTORY_FILE: ServerList().including(node),
    }
    lost = {name: formats.dumps(each) for name, each in stand_ins.items() if _in(files, type(each), name) is None}
    return {**files, **lost}


def _looks_whole(node: Peer, files: dict[str, str]) -> bool:
    """It does not open the sealed record, which is slow."""
    kinds = {state.TRUST_FILE: Record, state.CONFIG_FILE: NodeConfig, state.DIRECTORY_FILE: ServerList}
    has_secrets = all(files.get(name, "").endswith("\n") for name in (state.TOKEN_FILE, state.SEALED_FILE))
    return (has_secrets or not node.is_server) and all(_in(files, kind, name) for name, kind in kinds.items())


def examine(host: Host) -> Salvaged | None:
    files = revisions.read(host)
    identity = _identity(host, files)
    if identity is None:
        return None
    lost = []
    if _parsed(Identity, host.disk.read(layout.IDENTITY), layout.IDENTITY) is None:
        lost.append(f"{layout.IDENTITY} is missing or damaged")
    usable: dict[str, str] | None = files
    if not _looks_whole(identity.node, files):
        lost.append(f"{layout.CURRENT} {'is damaged' if files else 'is missing'}")
        candidates = (_mended(identity.node, each) for each in (files, *revisions.stored(host)))
        usable = next((each for each in candidates if each is not None), None)
    return Salvaged(identity, None if usable is None else NodeState(identity, usable), " and ".join(lost))
