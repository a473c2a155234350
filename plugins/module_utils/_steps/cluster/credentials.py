"""This is the only step that hands secrets out."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass, field, replace
from typing import Any

from ..._core import layout
from ..._core.errors import UnreachableError
from ..._core.model import tokens
from ..._core.model.record import CLIENT, TOKEN
from ..._core.model.settings import YEAR
from ..._core.model.tokens import Token
from ..._core.pki import kubeconfig, leaves, pki
from ..._core.revocation import credential, marks, rules
from ..._core.revocation.section import USER
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.remote import health
from ..._host.store import node_files
from .. import fetching
from ..executor import Action, Report, Step, change
from ..revocation import ledger


@dataclass(frozen=True)
class CredentialsRequest:
    kubeconfig: bool = False
    # The controller's file has these administrator certificates, of this cluster or of others.
    certificate: str = ""
    user: str = ""
    groups: tuple[str, ...] = ()
    kubeconfig_ttl: int = 0
    server_token: bool = False
    join_token: bool = False
    ttl: int = 0
    names: tuple[str, ...] = ()
    # The operator says that they have the newest server token, or shows the digest of the one that they have.
    token_is_known: bool = False
    token_digest: str = field(default="", repr=False)


def _issue(host: Host, view: View, leaf: leaves.Leaf, lifetime: int, person: str = "") -> Step:
    """The certificate is noted before it is handed out."""
    record, key = view.record, pki.new_key()
    own = (marks.ID + marks.new_id(), *rules.later_marks(record, USER, leaf.common_name))
    marked, public = replace(leaf, groups=(*leaf.groups, *own)), pki.load_key(key).public_key()
    certificate = pki.issue(marked, public, record.signer(CLIENT), host.clock.now(), lifetime)
    issued = credential.of(pki.certificates(certificate)[0], record, node_files.require(host).node.name)
    yield Action(lambda: ledger.note(host, view, issued))
    yield Report({"kubeconfig": _document(host, view, certificate, key, person), "credential_id": issued.id})


def _kubeconfig(host: Host, view: View, held: str) -> Step:
    """While a certificate in `held` is good, the document has that one and no key, and the controller keeps its own."""
    record, now, good = view.record, host.clock.now(), []
    with contextlib.suppress(ValueError):
        found = {pki.certificate_pem(each): credential.of(each, record) for each in pki.certificates(held)}
        fitting = (text for text in found if pki.fits(text, leaves.ADMIN, record.signer(CLIENT), now, YEAR))
        good = [(text, found[text]) for text in fitting if found[text].works(record, now)]
    for certificate, kept in good[:1]:
        # It may be from before the list was kept.
        yield Action(functools.partial(ledger.note, host, view, kept))
        yield Report({"kubeconfig": _document(host, view, certificate, ""), "credential_id": kept.id})
    if not good:
        yield from _issue(host, view, leaves.ADMIN, YEAR)


def access(host: Host, view: View, store: Datastore) -> dict[str, Any]:
    """Returns no secret, but enough for a controller to tell that its kubeconfig needs no call to `run`."""
    token = view.record.keys[TOKEN][-1]
    return {
        "kubeconfig": _document(host, view, "", ""),
        "client_ca": view.record.signer(CLIENT).public,
        "administrators": [
            each.id for each in ledger.working(host, store, view.record) if each.user == leaves.ADMIN.common_name
        ],
        "token_unexported": store.is_token_unexported(view.record),
        # A token that a person has chosen could be guessed from its digest.
        "token_mark": tokens.mark(token.secret) if token.generated else "",
    }


def _document(host: Host, view: View, certificate: str, key: str, person: str = "") -> dict[str, Any]:
    document = kubeconfig.document(view.record, view.server_list, certificate, key, person)
    servers = view.server_list.control_plane
    if len(document["contexts"]) == len(servers) > 1:
        ready = (
            context for context, server in zip(document["contexts"], servers) if health.api_is_ready(host, server.ip)
        )
        document["current-context"] = next(ready, document["contexts"][0])["name"]
    return document


def _note_export(host: Host, view: View, request: CredentialsRequest) -> Step:
    """While the token rotates, holding the outgoing token says nothing about the new one."""
    keys = view.record.keys[TOKEN]
    known = [keys[-1]] if request.token_is_known else tokens.held_by(keys, request.token_digest)
    unexported = False
    # Without the datastore nothing can be told or noted. Over its quota, etcd takes no note.
    if view.revision:
        with fetching.connected(host, node_files.require_server(host), view) as store:
            unexported = store.is_token_unexported(view.record)
            if unexported and known:
                with contextlib.suppress(UnreachableError):
                    yield Action(lambda: store.note_token_exported(known[0]))
    yield Report(
        {"token_unexported": unexported and keys[-1] not in known, "known_token_id": known[0].id if known else ""}
    )


def _create_join_token(host: Host, store: Datastore, view: View, request: CredentialsRequest) -> Report:
    token, kept = tokens.mint(view.record.pin, host.clock.now(), request.ttl, request.names)
    store.save_join_token(kept)
    return Report({"join_token": token.text(), "join_token_id": kept.id})


def run(host: Host, request: CredentialsRequest) -> Step:
    if request.join_token:
        with fetching.cluster(host) as (_, store, view):
            yield change("create", "a join token", _create_join_token, host, store, view, request)
    else:
        # An operator needs a kubeconfig and the token most when etcd is down.
        node_state = node_files.require_server(host)
        view = fetching.fetch(host, node_state, tokens=node_state.tokens).answer
    if request.kubeconfig and request.user:
        leaf = leaves.Leaf("person", CLIENT, request.user, request.groups)
        yield from _issue(host, view, leaf, request.kubeconfig_ttl, request.user)
    elif request.kubeconfig:
        yield from _kubeconfig(host, view, request.certificate)
    if request.server_token:
        secret = view.record.keys[TOKEN][-1].secret
        yield Report({"server_token": secret, "pinned_server_token": Token(secret, view.record.pin).text()})
    yield from _note_export(host, view, request)
    urls = [layout.url(server.ip, layout.JOIN_PORT) for server in view.server_list.servers]
    yield Report({"cluster_name": view.record.name, "join_urls": urls})
