from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ..._core import formats, layout
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import following
from ..._core.model.record import TOKEN, Key, Record
from ..._core.model.state import Confirmation, Member, Peer, ServerList, SnapshotNote
from ..._core.model.tokens import JoinToken
from ..._core.pki import sealing
from .client import Endpoint, Entry, Etcd

T = TypeVar("T")

OURS = "/kubekeel/"
RECORD = "/kubekeel/record"
SERVERS = "/kubekeel/servers/"
MEMBERS = "/kubekeel/members/"
CONFIRMED = "/kubekeel/confirmed/"
JOIN_TOKENS = "/kubekeel/join-tokens/"
EXPECTED = "/kubekeel/expected/"
MAINTAINED = "/kubekeel/maintained/"
# An ephemeral node has lost its membership, and the API may still hold objects of it.
DEPARTED = "/kubekeel/departed/"
LOCK = "/kubekeel/lock"
NEWEST_SNAPSHOT = "/kubekeel/newest-snapshot"
# This is written just before a snapshot, which thus knows its time under any name.
SNAPSHOT_BEGUN = "/kubekeel/snapshot-begun"
EXPORTED_TOKENS = "/kubekeel/exported-tokens/"
ROLLOUT_MARK = "/kubekeel/rollout/mark"

LOCAL: Endpoint = (layout.LOOPBACK, layout.ETCD_PORT)
BALANCED: Endpoint = (layout.LOOPBACK, layout.ETCD_BALANCER_PORT)
_ATTEMPTS = 20
_MOST_MEMBERS = 8192
_EXPECTED_SECONDS = 3600
_MAINTAINED_SECONDS = 86400


@dataclass(frozen=True)
class View:
    record: Record
    server_list: ServerList
    sealed: str = field(default="", repr=False)
    # The record's revision in etcd is 0 if it came from elsewhere.
    revision: int = 0
    # Firewalls admit these addresses of servers about to join or move. Only etcd lists them.
    expected: tuple[str, ...] = ()
    # This is set while some agent outside the inventory is to upgrade itself, and is new for each run.
    rollout: str = ""


def direct(server_list: ServerList) -> list[Endpoint]:
    return [(server.ip, layout.ETCD_PORT) for server in server_list.etcd]


def _below(kind: type[T], prefix: str, entries: Mapping[str, Entry]) -> dict[str, T]:
    return {
        key[len(prefix) :]: formats.loads(kind, entry.value, f"The etcd key {key}")
        for key, entry in sorted(entries.items())
        if key.startswith(prefix)
    }


@functools.lru_cache(maxsize=_MOST_MEMBERS)
def _member(key: str, text: str) -> Member:
    """A server reads all members at each join and every few seconds, and next to none of them has changed."""
    return formats.loads(Member, text, f"The etcd key {key}")


def _without(name: str) -> dict[str, str | None]:
    return {prefix + name: None for prefix in (SERVERS, MEMBERS, CONFIRMED, MAINTAINED)}


class Datastore:
    def __init__(self, etcd: Etcd, tokens: Sequence[str]) -> None:
        self.etcd, self._tokens = etcd, list(tokens)
        self._opened: tuple[str, Record] | None = None

    def _open(self, sealed: str) -> Record:
        opened = self._opened
        if opened is None or opened[0] != sealed:
            opened = self._opened = sealed, sealing.unseal(sealed, self._tokens)
            # While the token rotates, the record itself teaches the next one.
            self._tokens = list(dict.fromkeys([*(key.secret for key in opened[1].keys[TOKEN]), *self._tokens]))
        return opened[1]

    def view(self) -> View:
        entries = self.etcd.read(RECORD, SERVERS, EXPECTED, ROLLOUT_MARK)
        if RECORD not in entries:
            raise UnreachableError("etcd holds no bootstrap record")
        stored = entries[RECORD]
        server_list = ServerList(tuple(_below(Peer, SERVERS, entries).values()))
        expected = tuple(sorted(key.removeprefix(EXPECTED) for key in entries if key.startswith(EXPECTED)))
        rollout = entries[ROLLOUT_MARK].value if ROLLOUT_MARK in entries else ""
        return View(self._open(stored.value), server_list, stored.value, stored.revision, expected, rollout)

    def create(self, sealed: str) -> bool:
        return self.etcd.write({RECORD: sealed}, unchanged={RECORD: 0})

    def swap(self, view: View, record: Record) -> bool:
        return self.etcd.write({RECORD: sealing.seal(record)}, unchanged={RECORD: view.revision})

    def update(self, change: Callable[[Record], Record]) -> View:
        """Compare-and-swap until `change` finds nothing more to do."""
        for _ in range(_ATTEMPTS):
            view = self.view()
            record = change(view.record)
            if record == view.record:
                return view
            self.swap(view, record)
        raise KeelError("Other runs keep changing the bootstrap record. Run again when they have finished.")

    def _all(self, kind: type[T], prefix: str) -> dict[str, T]:
        return _below(kind, prefix, self.etcd.read(prefix))

    def members(self) -> dict[str, Member]:
        entries = self.etcd.read(MEMBERS)
        return {key.removeprefix(MEMBERS): _member(key, entries[key].value) for key in sorted(entries)}

    def confirmations(self) -> dict[str, Confirmation]:
        return self._all(Confirmation, CONFIRMED)

    def package(self, view: View) -> str:
        """Returns the SHA-256 of the cluster's package, if it has one. What a restore has brought back is no vote."""
        names = [server.name for server in view.server_list.servers]
        found = _below(Confirmation, CONFIRMED, self.etcd.read(*(CONFIRMED + name for name in names)))
        current = {name: each.package for name, each in found.items() if each.epoch == view.record.epoch}
        return following.of_majority([current.get(name, "") for name in names])

    def join_tokens(self) -> dict[str, JoinToken]:
        return self._all(JoinToken, JOIN_TOKENS)

    def member(self, name: str) -> tuple[Member | None, int]:
        """Returns the member and its revision."""
        entries = self.etcd.read(MEMBERS + name)
        return _below(Member, MEMBERS, entries).get(name), max((each.revision for each in entries.values()), default=0)

    def join_token(self, token_id: str) -> JoinToken | None:
        return (
            _below(JoinToken, JOIN_TOKENS, self.etcd.read(JOIN_TOKENS + token_id)).get(token_id) if token_id else None
        )

    def save_join_token(self, token: JoinToken) -> None:
        self.etcd.write({JOIN_TOKENS + token.id: formats.dumps(token)})

    def bind(self, member: Member, revision: int, view: View, sealed: str = "") -> bool:
        """Writes only if the record is unchanged, so that no node joins unseen by a rotation. `sealed` replaces it."""
        name = member.node.name
        values = {MEMBERS + name: formats.dumps(member), CONFIRMED + name: None, **({RECORD: sealed} if sealed else {})}
        return self.etcd.write(values, unchanged={MEMBERS + name: revision, RECORD: view.revision})

    def save_member(self, member: Member, revision: int) -> bool:
        key = MEMBERS + member.node.name
        return self.etcd.write({key: formats.dumps(member)}, unchanged={key: revision})

    def expect(self, ip: str) -> None:
        self.etcd.write({EXPECTED + ip: ""}, lease=self.etcd.grant(_EXPECTED_SECONDS))

    def maintained(self, tasks: str) -> set[str]:
        """Returns the nodes on which an unfinished maintenance has run `tasks`."""
        return {key.removeprefix(MAINTAINED) for key, each in self.etcd.read(MAINTAINED).items() if each.value == tasks}

    def note_maintained(self, name: str, tasks: str) -> None:
        self.etcd.write({MAINTAINED + name: tasks}, lease=self.etcd.grant(_MAINTAINED_SECONDS))

    def announce(self, server: Peer) -> None:
        self.etcd.write({SERVERS + server.name: formats.dumps(server), EXPECTED + server.ip: None})

    def withdraw(self, name: str) -> None:
        self.etcd.write({SERVERS + name: None})

    def confirm(self, name: str, confirmation: Confirmation) -> None:
        stored = _below(Confirmation, CONFIRMED, self.etcd.read(CONFIRMED + name)).get(name)
        if stored != confirmation:
            self.etcd.write({CONFIRMED + name: formats.dumps(confirmation)})

    def forget(self, name: str) -> None:
        self.etcd.write(_without(name))

    def free(self, name: str, revision: int, view: View, record: Record, *, departs: bool = False) -> bool:
        """Forgets the member and replaces the record, if neither has changed."""
        values = {**_without(name), **({RECORD: sealing.seal(record)} if record != view.record else {})}
        values.update({DEPARTED + name: ""} if departs else {})
        return self.etcd.write(values, unchanged={MEMBERS + name: revision, RECORD: view.revision})

    def departed(self) -> dict[str, int]:
        """Returns each name with the revision of its departure."""
        return {key.removeprefix(DEPARTED): each.revision for key, each in self.etcd.read(DEPARTED).items()}

    def end_departure(self, name: str, revision: int) -> None:
        """A request that was under way at the departure may have written one of the node's keys again."""
        self.etcd.write(
            {**_without(name), DEPARTED + name: None}, unchanged={DEPARTED + name: revision, MEMBERS + name: 0}
        )

    def note_snapshot(self, key: str, note: SnapshotNote) -> None:
        """An etcd that is over its quota takes no note, and a snapshot is good without one."""
        with contextlib.suppress(UnreachableError):
            self.etcd.write({key: formats.dumps(note)})

    def newest_snapshot(self) -> SnapshotNote | None:
        return self._all(SnapshotNote, NEWEST_SNAPSHOT).get("")

    def is_token_unexported(self, record: Record) -> bool:
        """Tells if only the servers have the token. The mark has its own key, so exporting changes no node."""
        token = record.keys[TOKEN][-1]
        return token.generated and not self.etcd.read(EXPORTED_TOKENS + token.id)

    def note_token_exported(self, token: Key) -> None:
        self.etcd.write({EXPORTED_TOKENS + token.id: ""})
