"""Move a rotation on as far as its members' confirmations allow. `join` brings each member along."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass, replace

from ..._core import formats, layout
from ..._core.components.upcoming import Upcoming
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import record as parts
from ..._core.model.record import Record
from ..._core.model.state import Peer
from ..._core.outcome import Change
from ..._core.prose import first_few
from ..._core.rules import ephemeral, rotation
from ..._core.rules.membership import NotYetError
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from .. import fetching
from ..cluster import credentials
from ..ephemeral import departures
from ..executor import Action, Report, Step, Then, retrying
from ..retiring import scrubbing
from . import api_updates, between_steps, other_networks, rotation_start
from .rotation_start import RotationRequest

# Agents outside the inventory follow by themselves within this time.
_CONFIRM_SECONDS = 45
_ENDED_BY_RETIRE = {
    parts.SERVER: "serving certificates that the old server CA signed, such as those from approved CSRs",
    parts.CLIENT: "every kubeconfig and client certificate from before this rotation's sign phase",
    parts.FRONT_PROXY: "front-proxy client certificates of the old CA",
    parts.ETCD: "etcd client certificates that were copied from a server",
    parts.SERVICE_ACCOUNT: "service-account tokens that were copied out of the cluster",
    parts.ENCRYPTION: "the old encryption key",
    parts.TOKEN: "the old server token",
}
_OLD_SNAPSHOTS = "Snapshots from before this rotation still open with the older token: keep it, or delete them."
_NOTHING = "There is nothing to rotate or roll back."


class _OvertakenError(KeelError):
    """Another run has changed the record first."""


def _entering(record: Record) -> Change:
    if not record.rotation.step:
        return Change("end", "the rotation")
    return Change(
        "enter", f"phase {record.rotation.phase} (step {record.rotation.step}) for {', '.join(record.rotation.parts)}"
    )


def _closing_notes(last: Record) -> list[str]:
    undone = last.rotation.step == parts.UNTRUST
    ended = f"The rotation {last.rotation.id} is {'rolled back' if undone else 'finished'}."
    return [ended, *([_OLD_SNAPSHOTS] if parts.TOKEN in last.rotation.parts and not undone else [])]


@dataclass(frozen=True)
class _Rotation:
    host: Host
    request: RotationRequest
    store: Datastore

    def _view(self) -> View:
        return self.host.clock.retry(self.store.view, UnreachableError, 60)

    def _nodes(self) -> list[Peer]:
        return [member.node for member in self.store.members().values()]

    @property
    def _skipped(self) -> list[str]:
        return [*(name.lower() for name in self.request.skip), *departures.away(self.host, self.store)]

    def _waiting(self, record: Record) -> list[str]:
        late = rotation.waiting(record, self._nodes(), self.store.confirmations(), self._skipped)
        if record.rotation.step in (parts.RETIRE, parts.UNTRUST):
            # A server's sync service confirms by itself, also where a run was killed before the scrub.
            view = replace(self._view(), record=record)
            urls = {each.peer_url for each in scrubbing.left(self.host, self.store, view)}
            late = sorted({*late, *(each.name for each in view.server_list.etcd if each.peer_url in urls)})
        return late

    def _check_confirmed(self, record: Record) -> None:
        late = self._waiting(record)
        if late:
            raise NotYetError(
                f"The rotation {record.rotation.id} is held in phase {record.rotation.phase} by "
                f"{first_few(late, 20)}, which has not confirmed it. The cluster works as it is. Bring a server back "
                "and into the inventory, heal it with site, or remove it with remove_node; an agent may be left to "
                "heal later with keel_rotation_skip. Then run again."
            )

    def _patience(self) -> int:
        """An ephemeral node that has just vanished takes a while to count as silent."""
        members = self.host.clock.retry(self.store.members, UnreachableError, 60)
        return _CONFIRM_SECONDS + ephemeral.SILENT_SECONDS * any(each.is_ephemeral for each in members.values())

    def _check_servers(self, view: View) -> None:
        servers = view.server_list.servers
        dead = [each.name for each in servers if not self.host.network.is_open(each.ip, layout.JOIN_PORT)]
        if dead:
            raise NotYetError.unchanged(
                f"The server {', '.join(dead)} is down, and restarting the others without it could lose quorum.",
                "Bring it back and run site, or remove it with remove_node.",
            )

    def _enter(self, view: View, record: Record) -> Action:
        def swap() -> None:
            if not self.store.swap(view, record):
                raise _OvertakenError("Another run changed the bootstrap record at the same moment. Run again.")

        return Action(swap, [_entering(record)])

    def open(self, view: View) -> Step:
        """Begins, resumes or turns back, as asked. Returns the record after that."""
        request, record = self.request, view.record
        if request.id in record.finished_rotations or (request.rollback and not record.rotation.step):
            return replace(record, rotation=parts.Rotation())
        self._waiting(record)
        if record.rotation.step:
            rotation_start.check_resumes(request, record, self.host.clock.now())
            wanted = rotation.roll_back(record) if request.rollback else record
        else:
            wanted, warnings = rotation_start.begun(request, record, self.host.clock.now(), self._nodes())
            yield Report(warnings=warnings)
        if wanted.rotation.step:
            self.host.clock.retry(lambda: self._check_servers(view), NotYetError, 30, pause=1)
        if wanted != record:
            yield self._enter(view, wanted)
        return wanted

    def _hold_notes(self, record: Record) -> list[str]:
        ended = [_ENDED_BY_RETIRE[part] for part in record.rotation.parts]
        if parts.SERVICE_ACCOUNT in record.rotation.parts:
            names = self.host.clock.retry(lambda: api_updates.token_secrets(self.host.kube), UnreachableError, 30)
            ended += [f"the present token in the Secret {name}" for name in names]
        return [
            f"The rotation {record.rotation.id} holds after phase {record.rotation.phase}. "
            f"Run {rotation_start.playbook(record.rotation.parts)} again to go on.",
            *(f"retire will end: {each}" for each in ended),
        ]

    def advance(self) -> Step:
        host, patient = self.host, not self.request.start
        while True:
            view = self._view()
            record = view.record
            yield Report({"phase": record.rotation.phase})
            if not record.rotation.step:
                return
            if patient:
                confirmed = functools.partial(self._check_confirmed, record)
                host.clock.retry(confirmed, (NotYetError, UnreachableError), self._patience(), pause=0.5)
            elif late := self._waiting(record):
                yield Report({"waiting": fetching.leader_last(self.host, view, late), "notes": []})
                return
            if record.rotation.step == parts.STAGE:
                yield from between_steps.snapshot(host, self.store, record)
            if rotation.is_held(record, self.request.until):
                yield Report({"notes": self._hold_notes(record)})
                return
            between = functools.partial(between_steps.run, host, self.store, view, self._skipped)
            yield from retrying(host.clock, between, UnreachableError, 120, pause=2)
            view, patient = self._view(), False
            # A node may have joined, or another run moved on, meanwhile.
            if view.record.rotation.since == record.rotation.since and not self._waiting(view.record):
                with contextlib.suppress(_OvertakenError):
                    yield self._enter(view, rotation.advance(view.record))
                    if not rotation.next_step(record):
                        yield Report({"notes": _closing_notes(record)})

    def advance_and_tell(self) -> Step:
        yield from self.advance()
        # Without this report, the controller asks for the kubeconfig in a call of its own.
        with contextlib.suppress(UnreachableError):
            yield Report({"access": credentials.access(self.host, self.store.view(), self.store)})

    def expected(self, saved: Record, record: Record) -> Step:
        """Predicts the rest of the way from `record`, which no member has seen yet."""
        upcoming = Upcoming(record.rotation.parts, self.request.until, self.request.rollback)
        changes = [_entering(record)] if record != saved else []
        while record.rotation.step and not rotation.is_held(record, self.request.until):
            if record.rotation.step != parts.STAGE:
                changes.append(Change("update", f"every node for step {record.rotation.step}, servers in turn"))
            changes += other_networks.expected(self.store, record, self._skipped)
            if record.rotation.step in (parts.RETIRE, parts.UNTRUST):
                changes.append(Change("scrub", "earlier values from etcd's files, members in turn"))
            if record.rotation.step in (parts.STAGE, parts.RETIRE):
                changes.append(Change("save", f"a snapshot in {layout.SNAPSHOTS}"))
            record = rotation.advance(record)
            changes.append(_entering(record))
        yield from changes
        notes = [f"It would {each}." for each in changes] or [_NOTHING]
        yield Report({"notes": notes, "rehearsal": formats.plain(upcoming)})


def run(host: Host, request: RotationRequest) -> Step:
    with fetching.cluster(host, seconds=60) as (_, store, view):
        work = _Rotation(host, request, store)
        record = (yield from work.open(view)) if request.start else view.record
        rotation_id = record.rotation.id or request.id
        yield Report({"rotation_id": rotation_id, "phase": record.rotation.phase, "waiting": [], "notes": [_NOTHING]})
        if record.rotation.step:
            yield Then(work.advance_and_tell, lambda: work.expected(view.record, record))
