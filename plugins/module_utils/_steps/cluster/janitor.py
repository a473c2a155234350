"""Deleting a Node frees its name and, once a server is also unreachable, its place in etcd."""

from __future__ import annotations

import logging
from collections.abc import Collection
from dataclasses import replace

from ..._core.revocation import rules
from ..._host.etcd import cluster_lock, datastore, issued
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..revocation import nodes
from . import join_requests, removal

_LOG = logging.getLogger(__name__)
_KEEP_DEAD_TOKENS = 7 * 86400


def free_names(host: Host, store: Datastore, view: View, node_names: Collection[str]) -> None:
    """`node_names` come from a watch and may lag, so a missing Node is looked up again."""
    for name, listed in store.members().items():
        if not listed.node.runs_pods or (listed.registered and name in node_names):
            continue
        member, revision = store.member(name)
        if member is None:
            continue
        if name in node_names:
            store.save_member(replace(member, registered=True), revision)
        elif member.is_ephemeral and not member.registered:
            # Its silence is measured as any ephemeral node's, without the time in which nobody could hear it.
            continue
        elif not member.node.is_server:
            if join_requests.is_deleted(host, member):
                _LOG.info("The Node %s was deleted; its name is free, and its certificates are revoked", name)
                nodes.free(host, store, member.node, revision)
        elif member.registered and join_requests.is_deleted(host, member) and not join_requests.answers(host, member):
            _LOG.info("The Node %s was deleted and its host is unreachable; removing the server", name)
            with cluster_lock.held(host.clock, store.etcd, f"{name} is removed", wait_seconds=0) as lock:
                removal.remove_from_etcd(host, view, member.node, lock)
                nodes.free(host, store, member.node, revision)


def drop_expired_tokens(host: Host, store: Datastore) -> None:
    for token in store.join_tokens().values():
        # For a while, whoever presents an expired token is told that it has expired.
        if token.expires and host.clock.now() > token.expires + (0 if token.names else _KEEP_DEAD_TOKENS):
            store.etcd.write({datastore.JOIN_TOKENS + token.id: None})


def drop_expired_certificates(host: Host, store: Datastore, view: View) -> None:
    """While a CA is being retired, some server may still trust it."""
    now = host.clock.now()
    if not view.record.rotation.step:
        issued.drop(store.etcd, [each for each in issued.listed(store.etcd) if not each.is_valid(view.record, now)])
        store.update(lambda record: rules.without_expired(record, now))
