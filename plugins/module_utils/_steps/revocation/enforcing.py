"""Have this server enforce the record's revocations. Playbooks and the sync service both do so."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence

from ..._core import layout
from ..._core.components import audit_log
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import state
from ..._core.model.record import CLIENT
from ..._core.pki import leaves, node_certificates
from ..._core.revocation import authorization, marks
from ..._core.revocation.section import Revocation
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.remote import health
from ..._host.store import node_files, node_lock, revisions
from .. import fetching
from ..executor import Action, Report, Step
from . import lists, sessions

_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
_SECONDS = 8
_UNLOGGED = (
    "The API server of {name} has an audit policy or log of yours, which cannot tell whose connection is whose. "
    "So revoking a person ends every lasting connection from outside the cluster."
)


def _require_loaded(host: Host, ip: str, revocations: Sequence[Revocation]) -> None:
    spec = {
        "user": "kubekeel",
        "groups": [marks.ID + authorization.witness(revocations)],
        "nonResourceAttributes": {"verb": "get", "path": "/"},
    }
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
    if not (host.kube.at(ip).send("POST", _REVIEWS, review, seconds=4) or {}).get("status", {}).get("denied"):
        raise UnreachableError("it has not loaded the list")


def await_loaded(host: Host, name: str, ip: str, store: Datastore) -> None:
    """Asks the API server itself. The record may get more revocations meanwhile."""

    def ask() -> None:
        if authorization.witness(revocations := store.view().record.revocations):
            _require_loaded(host, ip, revocations)

    try:
        host.clock.retry(ask, UnreachableError, _SECONDS, pause=0.1)
    except UnreachableError as error:
        raise KeelError(
            f"The API server of {name} may still accept what is revoked: {error}. Run site on that host, and then "
            "revoke again. `journalctl -u kubekeel-apiserver` there tells if it has refused its authorizers."
        ) from None


def cache(host: Host, view: View) -> None:
    """A restore learns from this copy what was revoked after its snapshot.

    A server that finds itself revoked keeps its old copy, or it would issue itself certificates that pass.
    """
    with contextlib.suppress(node_lock.NodeBusyError), node_lock.held(host, seconds=0):
        node_state = node_files.require(host)
        if node_state.sealed == view.sealed or node_state.trust.version != view.record.version:
            return
        own = [leaf for leaf in leaves.of(node_state.node, view.record.settings) if leaf.authority == CLIENT]
        is_revoked = any(node_certificates.is_revoked(leaf, view.record, node_state.files) for leaf in own)
        if not is_revoked and not revisions.is_unverified(host) and not revisions.altered(host):
            revisions.switch(host, {**node_state.files, state.SEALED_FILE: view.sealed})


def apply(host: Host, store: Datastore) -> Report:
    """The result names the connections that were ended."""
    with lists.locked(host):
        node_state, view = node_files.require(host), store.view()
        fetching.validate_record(node_state, view.record)
        node, revocations = node_state.node, view.record.revocations
        lists.write(host, node_state, revocations)
        new, ended = lists.unended(host, revocations), []
        if new and host.disk.exists(lists.STARTED) and host.network.is_open(layout.LOOPBACK, layout.API_PORT):
            await_loaded(host, node.name, node.ip, store)
            ended = sessions.end(host, node_state, store, new)
        lists.note_ended(host, revocations)
    cache(host, view)
    return Report({"ended": [f"{each.ip} port {each.port}" for each in ended]})


def run(host: Host) -> Step:
    with fetching.cluster(host) as (node_state, store, _view):
        node = node_state.node
        yield Action(lambda: apply(host, store))
        if node.has_control_plane and health.api_is_ready(host, node.ip):
            yield Action(lambda: await_loaded(host, node.name, node.ip, store))
    is_told = not node.has_control_plane or audit_log.log_of_sessions(node_state.config.settings)
    yield Report({"node_name": node.name, "notes": [] if is_told else [_UNLOGGED.format(name=node.name)]})


def verify(host: Host, enforced: Sequence[str]) -> Step:
    """A server that the run has not reached is left to its sync service or, if it is down, to its next start."""
    with fetching.cluster(host) as (_, store, view):
        others = [server for server in view.server_list.control_plane if server.name not in enforced]
        down = [server.name for server in others if not host.network.is_open(server.ip, layout.API_PORT)]
        for server in (each for each in others if each.name not in down):
            yield Action(functools.partial(await_loaded, host, server.name, server.ip, store))
    yield Report({"down": down})
