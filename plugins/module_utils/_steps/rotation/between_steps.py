from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..._core import awaited
from ..._core.backups import names
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import record as parts
from ..._core.model.record import Record
from ..._core.prose import first_few
from ..._core.rules.membership import NotYetError
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import node_files, snapshots
from ..executor import Action, Report, Step, change, retrying
from ..restore import snapshot as taking
from . import api_updates, other_networks, reencryption

# Clients read their mounted token again after a minute.
_TOKEN_REREAD_SECONDS = 60


def snapshot(host: Host, store: Datastore, record: Record) -> Step:
    node_state, kind = node_files.require(host), f"{names.ROTATION}-{record.rotation.since}-{record.rotation.step}"
    own = snapshots.own(host.disk, record, node_state.node.name)
    if not any(each.epoch == record.epoch and f"_{kind}_" in each.name for each in own):
        yield from taking.as_way_back(host, node_state, store, record, taking.new_path(host, node_state, record, kind))


def _keep_unexported_token(host: Host, store: Datastore, record: Record) -> Step:
    """The snapshots so far open only with the old token, so it stays among them if the operator has no copy."""
    old, node = record.keys[parts.TOKEN][0], node_files.require(host).node
    path = snapshots.token_path(record, node.name, old)
    if store.is_token_unexported(replace(record, keys={parts.TOKEN: (old,)})) and not host.disk.exists(path):
        yield change("save", f"the older token as {path}", files.write, host.disk, path, f"{old.secret}\n")
        yield Report(warnings=[f"The older token was never exported. The snapshots so far need it: it is in {path}."])


def _hold_for_old_pods(host: Host, store: Datastore, view: View) -> Step:
    """Without a cross-certificate, a pod that read only the old CA would lose the API at `sign`."""
    record = view.record
    if not record.rotation.trusted_at:
        record = record.changed(rotation=replace(record.rotation, trusted_at=int(host.clock.now())))
        yield Action(lambda: store.swap(view, record))
    pods = api_updates.pods_older_than(host.kube, record.rotation.trusted_at)
    if pods:
        raise KeelError(
            f"The rotation {record.rotation.id} is held in phase trust: the old server CA cannot cross-sign, and "
            f"these pods know only it: {first_few(pods, 30)}. Delete or roll them, and run again."
        )


def _reissue_tokens(host: Host, record: Record) -> Step:
    reissued: list[str] = []
    passing = (NotYetError, UnreachableError)
    yield from retrying(host.clock, lambda: api_updates.reissue_tokens(host.kube, record, reissued), passing, 30, 2)
    with awaited.during(f"waiting {_TOKEN_REREAD_SECONDS} s for pods to read their new tokens"):
        yield Action(lambda: host.clock.sleep(_TOKEN_REREAD_SECONDS))


def run(host: Host, store: Datastore, view: View, skipped: Collection[str]) -> Step:
    record = view.record
    step, rotating = record.rotation.step, set(record.rotation.parts)
    if step == parts.TOKENS and parts.TOKEN in rotating:
        yield from _keep_unexported_token(host, store, record)
    if step == parts.TRUST and parts.SERVER in rotating and not record.keys[parts.SERVER][-1].cross:
        yield from _hold_for_old_pods(host, store, view)
    if step in (parts.TOKENS, parts.UNTOKENS) and parts.ENCRYPTION in rotating:
        yield from reencryption.run(host, host.kube, store.etcd, record)
    if step in (parts.TOKENS, parts.UNTOKENS) and parts.SERVICE_ACCOUNT in rotating:
        yield from _reissue_tokens(host, record)
    yield from other_networks.run(host, store, record, skipped)
    if step in (parts.RETIRE, parts.UNTRUST) and rotating & {parts.CLIENT, parts.FRONT_PROXY}:
        yield Action(lambda: api_updates.forget_old_authorities(host.kube, record))
    if step == parts.RETIRE:
        yield from snapshot(host, store, record)
