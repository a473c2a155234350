"""Move a rotation on as far as its members' confirmations allow. `join` brings each member along."""

from __future__ import annotations

import contextlib
import functools
import time
from dataclasses import replace
from typing import Any

from ..._core import formats, layout
from ..._core.components.upcoming import Upcoming
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import record as parts
from ..._core.model.record import Record
from ..._core.model.state import Peer
from ..._core.outcome import Change, Outcome
from ..._core.rules import rotation
from ..._core.rules.membership import NotYetError
from ..._host.etcd.datastore import Datastore, View
from ..._host.linux import commands, system
from ..._host.remote.kube import Kube
from ..._host.store import snapshots
from .. import fetching
from . import api_updates, reencryption, rotation_start
from .rotation_start import RotationRequest

# Agents outside the inventory follow by themselves within this time.
_CONFIRM_SECONDS = 45
# Clients read their mounted token again after a minute.
_TOKEN_REREAD_SECONDS = 60
_ENDED_BY_RETIRE = {
    parts.SERVER: "serving certificates that the old server CA signed, such as those from approved CSRs",
    parts.CLIENT: "every kubeconfig and client certificate from before this rotation's sign phase",
    parts.FRONT_PROXY: "front-proxy client certificates of the old CA",
    parts.ETCD: "etcd client certificates that were copied from a server",
    parts.SERVICE_ACCOUNT: "service-account tokens that were copied out of the cluster",
    parts.ENCRYPTION: "the old encryption key",
    parts.TOKEN: "the old server token",
}


class _Run:
    def __init__(self, request: RotationRequest, store: Datastore) -> None:
        self.request, self.store, self.api = request, store, Kube()
        self.changes: list[Change] = []
        self.warnings: list[str] = []
        self.notes: list[str] = []

    def view(self) -> View:
        return commands.retry(self.store.view, UnreachableError, 60)

    def nodes(self) -> list[Peer]:
        return [member.node for member in self.store.members().values()]

    def waiting(self, record: Record) -> list[str]:
        return rotation.waiting(
            record, self.nodes(), self.store.confirmations(), [name.lower() for name in self.request.skip]
        )

    def check_confirmed(self, record: Record) -> None:
        late = self.waiting(record)
        if late:
            raise NotYetError(
                f"The rotation {record.rotation.id} is held in phase {record.rotation.phase} by "
                f"{', '.join(late[:20])}, which has not confirmed it. The cluster works as it is. Bring a server back "
                "and into the inventory, or remove it with remove_node; an agent may be left to heal later with "
                "keel_rotation_skip. Then run again."
            )

    def open(self, view: View, *, dry_run: bool) -> Record:
        """Begins, resumes or turns back, as asked."""
        request, record = self.request, view.record
        if request.id in record.finished_rotations or (request.rollback and not record.rotation.step):
            return replace(record, rotation=parts.Rotation())
        self.waiting(record)
        if record.rotation.step:
            rotation_start.check_resumes(request, record)
            wanted = rotation.roll_back(record) if request.rollback else record
        else:
            wanted, self.warnings = rotation_start.begun(request, record, self.nodes())
        if wanted.rotation.step:
            commands.retry(lambda: _check_servers(view), NotYetError, 30, pause=1)
        if wanted != record:
            self.changes.append(_entering(wanted))
            if not dry_run and not self.store.swap(view, wanted):
                raise KeelError("Another run changed the bootstrap record at the same moment. Run again.")
        return wanted

    def snapshot(self, record: Record) -> None:
        name = f"rotation-{record.epoch}-{record.rotation.since}-{record.rotation.step}{snapshots.suffix(record)}"
        if not snapshots.path_of(name).exists():
            self.changes.append(Change("save", str(snapshots.save(self.store.etcd, name))))

    def hold_for_old_pods(self, view: View) -> None:
        """Without a cross-certificate, a pod that read only the old CA would lose the API at `sign`."""
        record = view.record
        if not record.rotation.trusted_at:
            record = record.changed(rotation=replace(record.rotation, trusted_at=int(time.time())))
            self.store.swap(view, record)
        pods = api_updates.pods_older_than(self.api, record.rotation.trusted_at)
        if pods:
            raise KeelError(
                f"The rotation {record.rotation.id} is held in phase trust: the old server CA cannot cross-sign, and "
                f"these pods know only it: {', '.join(pods[:30])}. Delete or roll them, and run again."
            )

    def reissue_tokens(self, record: Record) -> None:
        reissued: list[str] = []
        ending = commands.retry(
            lambda: api_updates.reissue_token_secrets(self.api, record, reissued),
            (NotYetError, UnreachableError),
            30,
            2,
        )
        self.changes += [Change("reissue", f"the token in the Secret {name}") for name in reissued]
        self.warnings += [f"The token in the Secret {name} was reissued. Replace any copy of it." for name in reissued]
        self.warnings += [
            f"The Secret {name} is immutable, or its namespace is gone, and its token ends. Create it anew."
            for name in ending
        ]
        time.sleep(_TOKEN_REREAD_SECONDS)

    def close_step(self, view: View) -> None:
        """Whatever must be done between the last confirmation of a step and the next step."""
        record = view.record
        step, rotating = record.rotation.step, set(record.rotation.parts)
        if step == parts.TRUST and parts.SERVER in rotating and not record.keys[parts.SERVER][-1].cross:
            self.hold_for_old_pods(view)
        if step in (parts.TOKENS, parts.UNTOKENS) and parts.ENCRYPTION in rotating:
            self.changes.append(Change("rewrite", f"{reencryption.run(self.store.etcd, self.api, record)} Secrets"))
        if step in (parts.TOKENS, parts.UNTOKENS) and parts.SERVICE_ACCOUNT in rotating:
            self.reissue_tokens(record)
        if step in (parts.RETIRE, parts.UNTRUST) and rotating & {parts.CLIENT, parts.FRONT_PROXY}:
            api_updates.forget_old_authorities(self.api, record)
        if step == parts.RETIRE and parts.TOKEN in rotating:
            self.store.etcd.compact()
            self.notes.append(
                "Snapshots from before this rotation still open with the older token: keep it, or delete them."
            )
        if step == parts.RETIRE:
            self.snapshot(record)

    def advance(self) -> tuple[Record, list[str]]:
        """Returns the record where it stopped, and the members whose turn it is."""
        patient = not self.request.start
        while True:
            view = self.view()
            record = view.record
            if not record.rotation.step:
                return record, []
            if patient:
                commands.retry(
                    functools.partial(self.check_confirmed, record),
                    (NotYetError, UnreachableError),
                    _CONFIRM_SECONDS,
                    pause=0.5,
                )
            elif late := self.waiting(record):
                return record, late
            if record.rotation.step == parts.STAGE:
                self.snapshot(record)
            if rotation.is_held(record, self.request.until):
                return record, []
            commands.retry(functools.partial(self.close_step, view), UnreachableError, 120, pause=2)
            view = self.view()
            # A node may have joined, or another run moved on, while the chores took their time.
            if view.record.rotation.since == record.rotation.since and not self.waiting(view.record):
                moved = rotation.advance(view.record)
                if self.store.swap(view, moved):
                    self.changes.append(_entering(moved))
                    if not moved.rotation.step:
                        undone = record.rotation.step == parts.UNTRUST
                        self.notes.insert(
                            0, f"The rotation {record.rotation.id} is {'rolled back' if undone else 'finished'}."
                        )
            patient = False

    def hold_notes(self, record: Record) -> list[str]:
        ended = [_ENDED_BY_RETIRE[part] for part in record.rotation.parts]
        if parts.SERVICE_ACCOUNT in record.rotation.parts:
            names = commands.retry(lambda: api_updates.token_secrets(self.api), UnreachableError, 30)
            ended += [f"the present token in the Secret {name}" for name in names]
        return [
            f"The rotation {record.rotation.id} holds after phase {record.rotation.phase}. "
            f"Run {rotation_start.playbook(record.rotation.parts)} again to go on.",
            *(f"retire will end: {each}" for each in ended),
        ]


def _check_servers(view: View) -> None:
    dead = [each.name for each in view.directory.servers if not system.is_open(each.ip, layout.JOIN_PORT)]
    if dead:
        raise NotYetError.unchanged(
            f"The server {', '.join(dead)} is down, and restarting the others without it could lose quorum.",
            "Bring it back and run site, or remove it with remove_node.",
        )


def _leader_last(view: View, names: list[str]) -> list[str]:
    """etcd drops a write that meets a handover of leadership. In this order a round of restarts has only one."""
    with contextlib.suppress(NotYetError):
        leaders = [each.name for each in fetching.etcd_members(view).probed() if each.leader] if names else []
        return sorted(names, key=lambda name: name in leaders)
    return names


def _entering(record: Record) -> Change:
    if not record.rotation.step:
        return Change("end", "the rotation")
    return Change(
        "enter", f"phase {record.rotation.phase} (step {record.rotation.step}) for {', '.join(record.rotation.parts)}"
    )


def _rehearse(record: Record, until: str) -> list[Change]:
    changes = []
    while record.rotation.step and not rotation.is_held(record, until):
        if record.rotation.step != parts.STAGE:
            changes.append(Change("update", f"every node for step {record.rotation.step}, servers in turn"))
        if record.rotation.step in (parts.STAGE, parts.RETIRE):
            changes.append(Change("save", f"a snapshot in {layout.SNAPSHOTS}"))
        record = rotation.advance(record)
        changes.append(_entering(record))
    return changes


def run(request: RotationRequest, *, dry_run: bool) -> Outcome:
    with fetching.cluster(seconds=60) as (_, store, view):
        work = _Run(request, store)
        record = work.open(view, dry_run=dry_run) if request.start else view.record
        rotation_id = record.rotation.id
        waiting: list[str] = []
        if dry_run:
            work.changes += _rehearse(record, request.until)
            work.notes = [f"It would {change}." for change in work.changes]
        elif record.rotation.step:
            record, waiting = work.advance()
            waiting = _leader_last(view, waiting)
            if record.rotation.step and not waiting:
                work.notes += work.hold_notes(record)
    values: dict[str, Any] = {
        "rotation_id": rotation_id or request.id,
        "phase": record.rotation.phase,
        "waiting": waiting,
        "notes": work.notes or ([] if waiting else ["There is nothing to rotate or roll back."]),
    }
    if dry_run and record.rotation.step:
        values["rehearsal"] = formats.plain(Upcoming(record.rotation.parts, request.until, request.rollback))
    return Outcome(tuple(work.changes), values, tuple(work.warnings))
