"""Remove the ephemeral agents that have fallen silent, and delete what the API holds of any that has gone.

Every control plane does this, without a lock. The end of a membership leaves a key that keeps the name from being
taken, and whoever finds that key finishes the work.
"""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Collection, Iterator, Mapping
from http import HTTPStatus
from urllib.parse import quote

from ..._core.errors import KeelError, UnreachableError
from ..._core.model.state import Member
from ..._core.revocation import marks, tickets
from ..._core.rules import ephemeral
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Kube, Object, RejectedError
from ..cluster import draining
from ..revocation import nodes

_LOG = logging.getLogger(__name__)
_STORAGE = "/apis/storage.k8s.io/v1"
_REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
_MAINTENANCE_SECONDS = 86400


def away(host: Host, store: Datastore) -> list[str]:
    """Returns the ephemeral nodes that wait to be removed, and that no run should wait for."""
    with contextlib.suppress(UnreachableError):
        members = store.members()
        if any(each.is_ephemeral for each in members.values()):
            silent = ephemeral.silent(members, {each["metadata"]["name"]: each for each in host.kube.items(kube.NODES)})
            return [] if ephemeral.is_held(members, silent) else sorted(n for n in silent if members[n].is_ephemeral)
    return []


def _renewal(lease: Object | None) -> str:
    return str((lease or {}).get("spec", {}).get("renewTime", ""))


def _remains(api: Kube, names: Collection[str]) -> Iterator[tuple[str, str, Object]]:
    """Yields a node's name, and the path and the content of one of its objects."""
    for name in names:
        for path in (f"{each}/{name}" for each in (kube.NODES, kube.NODE_LEASES, f"{_STORAGE}/csinodes")):
            if found := api.get(path):
                yield name, path, found
        for pod in api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}"):
            yield name, kube.path_of({**pod, "apiVersion": "v1", "kind": "Pod"}), pod
    for path, field, prefix in (
        (f"{_STORAGE}/volumeattachments", "nodeName", ""),
        (_REQUESTS, "username", marks.KUBELET),
    ):
        owners = {prefix + name: name for name in names}
        for each in api.items(path):
            if owner := owners.get(each["spec"].get(field)):
                yield owner, f"{path}/{quote(each['metadata']['name'])}", each


def _is_left_to_finalizers(document: Object) -> bool:
    metadata = document["metadata"]
    return "deletionTimestamp" in metadata and not metadata.get("deletionGracePeriodSeconds")


def _delete(api: Kube, path: str, document: Object) -> None:
    """The uid spares an object of the next node with that name. No kubelet is left to confirm a pod's end."""
    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": document["metadata"].get("uid")}}
    try:
        api.send("DELETE", path, {"apiVersion": "v1", "kind": "DeleteOptions", **options})
    except RejectedError as error:
        if error.status != HTTPStatus.CONFLICT:
            raise


class Departures:
    def __init__(self, host: Host) -> None:
        self._host, self._silences = host, ephemeral.Silences()
        self._seen: dict[str, int] = {}

    def _listen(self, members: Mapping[str, Member]) -> dict[str, str]:
        renewals = {each["metadata"]["name"]: _renewal(each) for each in self._host.kube.items(kube.NODE_LEASES)}
        was_held = self._silences.is_held
        self._silences.note(self._host.clock.monotonic(), members, renewals)
        if self._silences.is_held and not was_held:
            _LOG.warning("Most nodes are silent at once, so no ephemeral node is removed")
        return renewals

    def remove_silent(self, store: Datastore) -> None:
        host, members = self._host, store.members()
        if not any(each.is_ephemeral for each in members.values()):
            return
        renewals, timeout = self._listen(members), store.view().record.settings.ephemeral_timeout
        for name in (name for name, each in members.items() if each.is_ephemeral):
            if not self._silences.is_overdue(name, timeout):
                continue
            if self._silences.seconds(name) < _MAINTENANCE_SECONDS and draining.is_in_maintenance(host.kube.node(name)):
                continue
            member, revision = store.member(name)
            lease = f"{kube.NODE_LEASES}/{name}"
            # Removing many takes time, in which this one may have come back.
            if member == members[name] and _renewal(host.kube.get(lease)) == renewals.get(name, ""):
                _LOG.info("Removing the ephemeral node %s, silent for %d s", name, self._silences.seconds(name))
                nodes.free(host, store, members[name].node, revision)

    def sweep(self, store: Datastore) -> None:
        """A name is free once a later turn finds nothing, since the node's last requests may have been under way."""
        earlier, self._seen = self._seen, store.departed()
        if not self._seen:
            return
        found = [each for each in _remains(self._host.kube, self._seen) if not _is_left_to_finalizers(each[2])]
        # What was listed while the name could not be taken is the departed node's.
        still = dict(self._seen.items() & store.departed().items())
        for name in still.keys() & earlier.keys() - {name for name, _, _ in found}:
            store.end_departure(name, still[name])
        refusals = []
        for name, path, document in found:
            try:
                if name in still:
                    _delete(self._host.kube, path, document)
            except RejectedError as error:
                refusals.append(str(error))
        if refusals:
            raise KeelError(f"{refusals[0]}. Delete that object, or let it be deleted.")

    def fold(self, store: Datastore) -> None:
        view, now = store.view(), self._host.clock.now()
        if tickets.due(view.record, now):
            store.swap(view, tickets.folded(view.record, [each.ticket for each in store.members().values()], now))
