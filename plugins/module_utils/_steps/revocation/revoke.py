"""Write revocations into the record. Every entry is checked before any is written."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._core.errors import refuse_all
from ..._core.model import roles
from ..._core.model.record import Record
from ..._core.model.state import Peer
from ..._core.outcome import Change
from ..._core.pki import leaves, pki
from ..._core.revocation import asking, credential, marks, rules
from ..._core.revocation.credential import Credential
from ..._core.revocation.section import ID, NODE, UNMARKED, USER
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from .. import fetching
from ..executor import Action, Report, Step, change
from . import ledger, nodes

_LIST = "The playbook kubeconfig lists the ids, with keel_kubeconfig_action=list."
_OF_A_SERVER = "To end it, take the server out with remove_node, and run rotate_all."


@dataclass
class _Reading:
    """Turns the operator's entries into what to revoke."""

    now: float
    view: View
    known: Sequence[Credential]
    members: Mapping[str, Peer]
    # This maps each kind and name to the latest expiry that is known for it.
    wanted: dict[tuple[str, str], int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def _is_a_servers(self, user: str) -> bool:
        servers, settings = self.view.server_list.servers, self.view.record.settings
        return any(leaf.common_name == user for server in servers for leaf in leaves.of(server, settings))

    def node(self, name: str) -> None:
        if name in self.members and self.members[name].is_server:
            self.problems.append(f"{name} is a server, and holds every key. {_OF_A_SERVER}")
            return
        self.wanted[NODE, name] = 0
        self.notes.append(
            f"The node {name} has lost its certificates and its password. Only site or a join token admits it again."
            if name in self.members
            else f"The cluster has no node {name}. Any certificate from a node of that name is revoked."
        )

    def user(self, name: str) -> None:
        if name.startswith(marks.KUBELET):
            self.node(name.removeprefix(marks.KUBELET))
        elif name == marks.PROXY:
            self.problems.append(f"{name} is the user of every node's kube-proxy. Give node:NAME.")
        elif self._is_a_servers(name):
            self.problems.append(f"{name} is a server's own identity. {_OF_A_SERVER}")
        else:
            self.wanted[USER, name] = 0
            ids = [each.id for each in self.known if each.user == name and each.works(self.view.record, self.now)]
            self.notes.append(
                f"Every certificate of {name} so far is revoked. "
                + (f"Listed were: {', '.join(ids)}." if ids else "NONE WAS LISTED: check the name's spelling.")
            )

    def _credential(self, found: Credential, source: str) -> None:
        node = marks.find(marks.NODE, found.groups)
        if "system:masters" in found.groups and found.is_valid(self.view.record, self.now):
            self.problems.append(
                f"{source} is in system:masters, which no authoriser is asked about. Only rotate_ca ends it."
            )
        elif not found.works(self.view.record, self.now):
            self.notes.append(f"{found.id} of {found.user} has expired, or was revoked before.")
        elif found.has_own_id:
            self.wanted[ID, found.id] = found.expires
            self.notes.append(f"{found.id} of {found.user} is revoked.")
        elif node:
            self.node(node)
        elif found.user.startswith(marks.KUBELET) or found.user == marks.PROXY or self._is_a_servers(found.user):
            self.user(found.user)
        else:
            self.wanted[UNMARKED, found.user] = found.expires
            self.notes.append(f"{source} carries no id, so every such certificate of {found.user} is revoked.")

    def credential_id(self, word: str) -> None:
        found = next((each for each in self.known if word in (each.id, each.sha256)), None)
        if found is not None:
            self._credential(found, found.id)
        elif rules.find(self.view.record, ID, word):
            self.notes.append(f"{word} was revoked before.")
        else:
            self.problems.append(f"No credential of this cluster has the id {word}. {_LIST}")

    def file(self, source: str, pem: str) -> None:
        """Each user of a kubeconfig has one certificate, and some may be for other clusters."""
        found = []
        with contextlib.suppress(ValueError):
            found = [credential.of(each, self.view.record) for each in pki.certificates(pem)]
        for each in (each for each in found if each.authority):
            self._credential(each, source)
        if not any(each.authority for each in found):
            self.problems.append(
                f"{source} has no certificate that {self.view.record.name} trusts: it is of another cluster, or its CA "
                "has been replaced. Use that cluster's inventory."
            )


def _read(host: Host, store: Datastore, view: View, words: Sequence[str], files: Mapping[str, str]) -> _Reading:
    members = {name: member.node for name, member in store.members().items()}
    reading = _Reading(
        host.clock.now(), view, ledger.known(host, store), {**members, **{s.name: s for s in view.server_list.servers}}
    )
    by_kind = {ID: reading.credential_id, USER: reading.user, NODE: reading.node}
    for kind, name in map(asking.split, words):
        if kind in by_kind:
            by_kind[kind](name)
        else:
            reading.problems.append(f"{name[:100]!r} is no id, user:NAME or node:NAME.")
    for source, pem in files.items():
        reading.file(source, pem)
    if outdated := nodes.outdated_servers(store, view):
        reading.problems.append(f"An earlier release runs on {', '.join(outdated)}, and enforces nothing. Run site.")
    refuse_all(reading.problems)
    return reading


def _with_people(host: Host, reading: _Reading, record: Record) -> Record:
    people = ((kind, name, expires) for (kind, name), expires in reading.wanted.items() if kind != NODE)
    return rules.added(record, (rules.new(record, kind, name, host.clock.now(), end) for kind, name, end in people))


def _write_people(host: Host, store: Datastore, reading: _Reading) -> None:
    """A name's time rises with each revocation, so this writes once, where `update` would go on for ever."""
    view = store.view()
    while not store.swap(view, _with_people(host, reading, view.record)):
        view = store.view()


def _nodes(reading: _Reading) -> Iterator[Peer]:
    for name in (name for kind, name in reading.wanted if kind == NODE):
        yield reading.members.get(name, Peer(name, "", (roles.WORKER,)))


def run(host: Host, words: Sequence[str], files: Mapping[str, str]) -> Step:
    with fetching.cluster(host) as (_, store, view):
        reading = _read(host, store, view, words, files)
        people = [Change("revoke", f"{kind}:{name}") for kind, name in reading.wanted if kind != NODE]
        whole = _with_people(host, reading, view.record)
        for node in _nodes(reading):
            whole = nodes.revoked(host, store, whole, node)
        if people:
            yield Action(lambda: _write_people(host, store, reading), people)
        for node in _nodes(reading):
            yield change("revoke", f"node:{node.name}", nodes.free, host, store, node)
        yield Report({"notes": reading.notes}, nodes.shortcomings(store, view, list(_nodes(reading))))


def clear_exposures(host: Host, names: Sequence[str]) -> Step:
    """These servers' hosts have just been reset."""

    def cleared(record: Record) -> Record:
        return replace(record, exposures=tuple(e for e in record.exposures if not (e.answered and e.server in names)))

    with fetching.cluster(host) as (_, store, view):
        if cleared(view.record) != view.record:
            yield Action(lambda: store.update(cleared))
        yield Report({"exposed": sorted({each.server for each in cleared(view.record).exposures})})
