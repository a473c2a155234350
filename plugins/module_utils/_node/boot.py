"""Runs before a node's other services, from its disk alone. They wait for it, so it imports only what it needs."""

from __future__ import annotations

import contextlib
import logging
import time

from .._host.linux import files, pod_network, systemd
from .._host.store import node_files, revisions
from .._host.store.node_files import NodeState

_LOG = logging.getLogger(__name__)


def _is_due(own: NodeState) -> bool:
    from .._core.pki import node_certificates

    return bool(node_certificates.due(own.node, own.trust, own.files, time.time()))


def _reissue() -> None:
    from .._steps import fetching
    from .._steps.join import server

    # Whoever holds the lock is waiting for this service, and renews them itself.
    with contextlib.suppress(files.NodeBusyError), files.node_lock(seconds=0):
        own = node_files.require()
        revisions.switch(server.target(own, own.config, fetching.cached(own)).files)
        systemd.reload_definitions()
        _LOG.info("Reissued this server's certificates from its cached CAs")


def main() -> None:
    own = node_files.require()
    if own.node.runs_pods:
        pod_network.prepare_kernel()
    if own.node.is_server and _is_due(own):
        _reissue()
