"""Keep out of a restored cluster whatever has been retired or revoked since its snapshot."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..._core import formats, layout
from ..._core.backups import later, latest
from ..._core.backups.later import Memory, Outcome, Witness
from ..._core.errors import KeelError
from ..._core.model import tokens
from ..._core.model.record import ENCRYPTION, SERVER, TOKEN, Key, Record
from ..._core.model.state import Member
from ..._core.pki import keygen, pki, sealing
from ..._core.pki.sealing import WrongTokenError
from ..._core.revocation import rules
from ..._core.revocation.section import NODE
from ..._core.rules import restoring
from ..._host.etcd import datastore
from ..._host.etcd.client import Etcd
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.store import snapshot_contents
from ..backups import opening
from ..backups.opening import Opened
from ..executor import Step
from ..rotation import api_updates, reencryption
from . import recalling
from .request import StageRequest

NODE_OBJECTS = "/registry/minions/"
_SNAPSHOTS_TRIED = 3
_DNS_PODS = "/api/v1/namespaces/kube-system/pods"


class _Inquiry:
    """Gathers the witnesses of what came after a snapshot."""

    def __init__(self, host: Host, request: StageRequest, opened: Opened) -> None:
        self._host, self._request, self._opened = host, request, opened
        self._tokens = opening.every_token(host, request.source)
        self.witnesses: list[Witness] = []
        # This names a later snapshot or node that no token opens.
        self.closed = ""
        self.notes: list[str] = []

    def hear(self, memory: Memory) -> None:
        own = self._opened.record
        with contextlib.suppress(KeelError):
            if memory.trust:
                self.witnesses.append(Witness(memory, formats.loads(Record, memory.trust, memory.source)))
            elif (header := sealing.header(memory.sealed)).cluster_id == own.cluster_id:
                try:
                    self.witnesses.append(Witness(memory, sealing.unseal(memory.sealed, self._tokens)))
                except WrongTokenError:
                    self.closed = memory.source if (header.epoch, header.generation) > own.version else self.closed

    def _read(self, url: str) -> None:
        host, path = self._host, Path(layout.RESTORE, "later.db")
        try:
            opening.storage(host, self._request.source).download(url, path)
            with snapshot_contents.reading(host.disk, path, url, self._tokens) as (read, _):
                keys = host.etcd.keys_in(read, datastore.OURS)
            self.hear(recalling.memory_of(url, keys.values, keys.revision))
        except WrongTokenError:
            self.closed = url
        finally:
            host.disk.remove_file(path)

    def ask_s3(self) -> None:
        """Reads the newest snapshot that is not damaged."""
        own, record = self._opened.snapshot, self._opened.record
        try:
            found = latest.of_line(opening.in_s3(self._host, self._request.source), record.cluster_id, record.line)
        except KeelError as error:
            found, self.notes = [], [f"S3 could not be asked for later snapshots. {error}"]
        since = (record.epoch if own.epoch or self._opened.contents.begun else 0, own.taken)
        for each in [each for each in found if each.order >= since and each.name != own.name][:_SNAPSHOTS_TRIED]:
            try:
                return self._read(each.place)
            except KeelError as error:
                self.notes.append(f"A later snapshot could not be read. {error}")
        return None


def _new_key(host: Host, request: StageRequest, part: str, record: Record) -> Key:
    now, old = host.clock.now(), record.signer(part)
    if part == TOKEN and request.new_token and not tokens.held_by(record.keys[TOKEN], tokens.digest(request.new_token)):
        return keygen.token_key(request.new_token)
    if part == TOKEN and not request.may_generate_token:
        raise KeelError(
            "The snapshot's token was replaced later, and this job can keep no generated one. "
            "Set keel_new_token to the cluster's last token or, if that is lost, to a new one."
        )
    key = keygen.new_key(part, now)
    # Pods that have run since before the snapshot know only its CA.
    return replace(key, cross=pki.cross_sign(key, old, now)) if part == SERVER and pki.has_room(old, 1) else key


def decide(host: Host, request: StageRequest, opened: Opened) -> Outcome:
    inquiry, keys = _Inquiry(host, request, opened), opened.contents.keys
    for memory in request.memories:
        inquiry.hear(memory)
    own = Witness(Memory("", revision=keys.revision), opened.record)
    if not any(each.memory.is_live and each.record.line == own.record.line for each in inquiry.witnesses):
        inquiry.ask_s3()
    witnesses = later.after(own, opened.snapshot.taken, inquiry.witnesses)
    record = restoring.at_rest(opened.record, opening.tokens_for(host, request.source)[0])
    outcome = later.applied(record, witnesses, inquiry.closed, lambda *of: _new_key(host, request, *of))
    # Revocations only grow, so every copy of the record counts, also one that is no later than the snapshot.
    others = [each.record for each in inquiry.witnesses if each.record.cluster_id == record.cluster_id]
    return replace(outcome, record=rules.union(outcome.record, others), notes=(*outcome.notes, *inquiry.notes))


def _is_revoked_since(then: Record, now: Record, member: Member) -> bool:
    had_ended, has_ended = (any(each.ends(member.ticket) for each in record.revocations) for record in (then, now))
    name = member.node.name
    return (has_ended and not had_ended) or rules.later_marks(now, NODE, name) > rules.later_marks(then, NODE, name)


def end_admissions(store: Datastore, outcome: Outcome, listed: Sequence[str]) -> None:
    """An agent that is `listed` in the inventory enrols again, and so keeps its Node."""
    for token in store.join_tokens().values():
        if outcome.join_tokens is not None and token.id not in outcome.join_tokens:
            store.save_join_token(replace(token, revoked=True))
    for key, text in outcome.issued.items():
        store.etcd.write({key: text})
    for name, member in store.members().items():
        is_revoked = _is_revoked_since(outcome.members_record, outcome.record, member)
        if is_revoked or (outcome.members is not None and outcome.members.get(name) != member.password_digest):
            store.forget(name)
            if name not in listed and (is_revoked or name not in (outcome.members or ())):
                store.etcd.write({NODE_OBJECTS + name: None})


def rewrite_objects(host: Host, request: StageRequest, etcd: Etcd, old: Record, new: Record) -> Step:
    """Takes retired keys out of Kubernetes' own data, as a rotation does."""
    parts = later.retired(old, new)
    if not set(parts) - {TOKEN}:
        return
    bridge, flags = later.bridge(old, new), opening.node_settings(host, request.source).apiserver_args
    with host.private_api.serving(Path(layout.RESTORE), bridge, flags) as api:
        if ENCRYPTION in parts:
            yield from reencryption.run(host, api, etcd, bridge)
        yield from api_updates.reissue_tokens(api, bridge, [])
        api_updates.forget_old_authorities(api, new)
        # CoreDNS reads its CA once, and may have started under one that is lost.
        for pod in list(api.items(_DNS_PODS, labelSelector="k8s-app=kube-dns")) if SERVER in parts else ():
            path = kube.path_of({**pod, "apiVersion": "v1", "kind": "Pod"})
            api.send("DELETE", f"{path}?gracePeriodSeconds=0")
