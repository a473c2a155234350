"""Runs before a node's other services, from its disk alone. They wait for it, so it imports only what it needs."""

from __future__ import annotations

import contextlib
import logging
import time

from .._host.linux import files, pod_network, systemd
from .._host.store import disk, sets
from .._host.store.disk import Disk

_LOG = logging.getLogger(__name__)


def _is_due(own: Disk) -> bool:
    from .._core.pki import credentials

    return bool(credentials.due(own.node, own.trust, own.files, time.time()))


def _reissue() -> None:
    from .._steps import sourcing
    from .._steps.node import server

    # Whoever holds the lock is waiting for this service, and renews them itself.
    with contextlib.suppress(files.NodeBusyError), files.node_lock(seconds=0):
        own = disk.require()
        sets.switch(server.target(own, own.config, sourcing.cached(own)).files)
        systemd.reload_definitions()
        _LOG.info("Reissued this server's certificates from its cached CAs")


def main() -> None:
    own = disk.require()
    if own.node.runs_pods:
        pod_network.prepare_kernel()
    if own.node.is_server and _is_due(own):
        _reissue()
