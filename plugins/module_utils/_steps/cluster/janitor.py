"""Deleting a Node frees its name and, once a server has also gone silent, its place in etcd."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection
from dataclasses import replace

from ..._host.etcd import cluster_lock, datastore
from ..._host.etcd.datastore import Datastore, View
from . import join_requests, removal

_LOG = logging.getLogger(__name__)
_KEEP_DEAD_TOKENS = 7 * 86400


def run(store: Datastore, view: View, node_names: Collection[str]) -> None:
    """`node_names` come from a watch and may lag, so a missing Node is looked up again."""
    for name, listed in store.members().items():
        if not listed.node.runs_pods or (listed.registered and name in node_names):
            continue
        member, revision = store.member(name)
        if member is None:
            continue
        if name in node_names:
            store.save_member(replace(member, registered=True), revision)
        elif not member.node.is_server and join_requests.is_deleted(member):
            _LOG.info("The Node %s was deleted; its name is free", name)
            store.forget(name, revision)
        elif (
            member.registered
            and member.node.is_server
            and join_requests.is_deleted(member)
            and not join_requests.answers(member)
        ):
            _LOG.info("The Node %s was deleted and its host is silent; removing the server", name)
            with cluster_lock.held(store.etcd, f"{name} is removed", wait_seconds=0) as lock:
                removal.remove_from_etcd(view, member.node, lock)
                store.forget(name, revision)
    for token in store.join_tokens().values():
        # For a while, whoever presents an expired token is told that it has expired.
        if token.expires and time.time() > token.expires + (0 if token.names else _KEEP_DEAD_TOKENS):
            store.etcd.write({datastore.JOIN_TOKENS + token.id: None})
