"""Renews the node's metrics for as long as keel_monitoring is set. A node without it loads none of that code."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from .._host.host import Host
from .._host.store.node_files import NodeState
from . import repairs

if TYPE_CHECKING:
    from .metrics_server import Server


class Exporter:
    def __init__(self, host: Host, node_state: Callable[[], NodeState]) -> None:
        self._host, self._node_state = host, node_state
        self._server: Server | None = None

    def _renew(self, node_state: NodeState) -> None:
        from .._steps.node import metrics
        from .metrics_server import Server

        page = metrics.text(self._host, node_state, repairs.COUNTS).encode()
        if self._server is None:
            self._server = Server(node_state.node.ip)
            threading.Thread(target=self._server.serve_forever, args=(5,), daemon=True).start()
        self._server.page = page

    def turn(self) -> None:
        node_state = self._node_state()
        if node_state.trust.settings.monitoring:
            self._renew(node_state)
        elif self._server is not None:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
