"""Runs before a node's other services, from its disk alone. They wait for it, so it imports only what it needs."""

from __future__ import annotations

import contextlib
import logging
import time

from .._host import disk, files, pod_network, sets, systemd
from .._host.disk import Disk

_LOG = logging.getLogger(__name__)


def _is_due(own: Disk) -> bool:
    from .._core import credentials

    return bool(credentials.due(own.node, own.trust, own.files, time.time()))


def _reissue() -> None:
    from .._steps import server, sourcing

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
