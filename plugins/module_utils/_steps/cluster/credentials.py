"""The only step that hands secrets out."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass, field
from typing import Any

from ..._core import layout
from ..._core.errors import UnreachableError
from ..._core.model import tokens
from ..._core.model.record import CLIENT, TOKEN
from ..._core.model.settings import YEAR
from ..._core.model.tokens import Token
from ..._core.outcome import Change, Outcome
from ..._core.pki import kubeconfig, leaves, pki
from ..._host.etcd.datastore import Datastore, View
from ..._host.remote import health
from ..._host.store import node_files
from .. import fetching


@dataclass(frozen=True)
class CredentialsRequest:
    kubeconfig: bool = False
    # The administrator's certificate that the controller already has.
    certificate: str = ""
    server_token: bool = False
    join_token: bool = False
    ttl: int = 0
    names: tuple[str, ...] = ()
    # The operator says that they have the newest server token, or shows the digest of the one that they have.
    token_is_known: bool = False
    token_digest: str = field(default="", repr=False)


def _kubeconfig(view: View, held: str) -> dict[str, Any]:
    """While the certificate `held` is good, the document has no key, and the controller keeps its own."""
    signer, now = view.record.signer(CLIENT), time.time()
    if pki.fits(held, leaves.ADMIN, signer, now, YEAR):
        return _document(view, held, "")
    key = pki.new_key()
    return _document(view, pki.issue(leaves.ADMIN, pki.load_key(key).public_key(), signer, now, YEAR), key)


def access(view: View, store: Datastore) -> dict[str, Any]:
    """No secret, but enough for a controller to tell that its kubeconfig needs no call to `run`."""
    return {
        "kubeconfig": _document(view, "", ""),
        "client_ca": view.record.signer(CLIENT).public,
        "token_unexported": store.is_token_unexported(view.record),
    }


def _document(view: View, certificate: str, key: str) -> dict[str, Any]:
    document = kubeconfig.document(view.record, view.directory, certificate, key)
    servers = view.directory.control_plane
    if len(document["contexts"]) == len(servers) > 1:
        ready = (context for context, server in zip(document["contexts"], servers) if health.api_is_ready(server.ip))
        document["current-context"] = next(ready, document["contexts"][0])["name"]
    return document


def _note_export(view: View, request: CredentialsRequest, *, dry_run: bool) -> dict[str, Any]:
    """While the token rotates, the outgoing one says nothing about the new one."""
    keys = view.record.keys[TOKEN]
    known = [keys[-1]] if request.token_is_known else tokens.held_by(keys, request.token_digest)
    unexported = False
    # Without the datastore nothing can be told or noted. Over its quota, etcd takes no note.
    if view.revision:
        with fetching.connected(node_files.require_server(), view) as store:
            unexported = store.is_token_unexported(view.record)
            if unexported and known and not dry_run:
                with contextlib.suppress(UnreachableError):
                    store.note_token_exported(known[0])
    return {"token_unexported": unexported and keys[-1] not in known, "known_token_id": known[0].id if known else ""}


def run(request: CredentialsRequest, *, dry_run: bool) -> Outcome:
    values: dict[str, Any] = {}
    changes = []
    if request.join_token:
        with fetching.cluster() as (_, store, view):
            token, kept = tokens.mint(view.record.pin, time.time(), request.ttl, request.names)
            changes.append(Change("create", "a join token"))
            if not dry_run:
                store.save_join_token(kept)
                values.update(join_token=token.text(), join_token_id=kept.id)
    else:
        # An operator needs a kubeconfig and the token most when etcd is down.
        own = node_files.require_server()
        view = fetching.fetch(own, fetching.join_client(own), own.tokens).answer
    if request.kubeconfig:
        values["kubeconfig"] = _kubeconfig(view, request.certificate)
    if request.server_token:
        secret = view.record.keys[TOKEN][-1].secret
        values.update(server_token=secret, pinned_server_token=Token(secret, view.record.pin).text())
    values.update(_note_export(view, request, dry_run=dry_run))
    urls = [layout.url(server.ip, layout.JOIN_PORT) for server in view.directory.servers]
    return Outcome(tuple(changes), {**values, "cluster_name": view.record.name, "join_urls": urls})
