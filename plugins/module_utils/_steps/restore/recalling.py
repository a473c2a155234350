"""Tell what this host remembers of the cluster's trust. It reads only, and a blank host needs no library for it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ..._core import formats, layout
from ..._core.backups import latest
from ..._core.backups.later import Memory
from ..._core.errors import KeelError
from ..._core.model import state
from ..._core.model.state import Member
from ..._core.model.tokens import JoinToken
from ..._host.host import Host
from ..._host.store import node_files, snapshots
from ..._host.store.node_files import NodeState
from ..executor import Report, Step

# The datastore's own names for these come with a library.
_OURS = "/kubekeel/"
_RECORD, _MEMBERS, _JOIN_TOKENS, _ISSUED = (_OURS + name for name in ("record", "members/", "join-tokens/", "issued/"))


def memory_of(source: str, values: Mapping[str, str], revision: int) -> Memory:
    join_tokens = (formats.loads(JoinToken, text, key) for key, text in values.items() if key.startswith(_JOIN_TOKENS))
    members = (formats.loads(Member, text, key) for key, text in values.items() if key.startswith(_MEMBERS))
    return Memory(
        source,
        values.get(_RECORD, ""),
        revision=revision,
        join_tokens=tuple(each.id for each in join_tokens if not each.revoked),
        members={each.node.name: each.password_digest for each in members},
        issued={key: text for key, text in values.items() if key.startswith(_ISSUED)},
    )


def _of_file(host: Host, source: str, path: Path) -> Iterator[Memory]:
    with contextlib.suppress(KeelError, OSError), host.disk.open(path, "rb") as stream:
        keys = host.etcd.keys_in(snapshots.reader(stream), _OURS)
        yield memory_of(source, keys.values, keys.revision)


def _of_datastore(host: Host, node_state: NodeState) -> Iterator[Memory]:
    """Without quorum a member's file is at rest, whether or not it runs."""
    from .. import fetching

    name = node_state.node.name
    try:
        with fetching.connected(host, node_state) as store:
            values = {key: entry.value for key, entry in store.etcd.read(_OURS).items()}
    except KeelError:
        yield from _of_file(host, name, Path(layout.ETCD_DATA, "member/snap/db"))
    else:
        yield replace(memory_of(name, values, 0), is_live=True)


def _of_node(host: Host, node_state: NodeState) -> Iterator[Memory]:
    name = node_state.node.name
    if node_state.node.is_server:
        yield Memory(name, node_state.files.get(state.SEALED_FILE, ""), tokens=tuple(node_state.tokens))
        yield from _of_datastore(host, node_state)
    else:
        yield Memory(name, trust=node_state.files.get(state.TRUST_FILE, ""))


def memories(host: Host) -> list[Memory]:
    found: list[Memory] = []
    with contextlib.suppress(KeelError, ImportError):
        found += _of_node(host, node_files.require(host))
    held = snapshots.listed(host.disk)
    for line in sorted({(each.cluster_id, each.line) for each in held if each.cluster_id}):
        for each in latest.of_line(held, *line)[:1] if not any(memory.is_live for memory in found) else ():
            found += _of_file(host, each.name, Path(each.place))
    return [each for each in found if each.sealed or each.trust]


def run(host: Host) -> Step:
    yield Report({"memories": formats.plain(memories(host))})
