"""This adapter has what enforces the pod network's rules on a node: tables, sandboxes and the CNI plugin's socket."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import threading
from collections.abc import Callable, Collection
from typing import Any

from ..._core.errors import KeelError, UnreachableError
from ..._core.network.guard import Forwarding
from . import cni_plugin, kernel, routers, rule_tables, sandboxes

Message = dict[str, Any]


def _answer(connection: socket.socket, handle: Callable[[Message], Message]) -> None:
    with connection, contextlib.suppress(OSError, ValueError):
        request = json.loads(connection.makefile("rb").readline())
        try:
            answer = handle(request)
        except (KeelError, OSError) as error:
            answer = {"error": str(error)}
        connection.sendall(f"{json.dumps(answer)}\n".encode())


class PodGuard:
    generation = staticmethod(rule_tables.generation)
    write = staticmethod(rule_tables.write)
    are_whole = staticmethod(rule_tables.are_whole)
    dropped = staticmethod(rule_tables.dropped)
    hold_backstop = staticmethod(rule_tables.hold_backstop)
    leases = staticmethod(sandboxes.leases)
    recorded = staticmethod(sandboxes.recorded)
    fit = staticmethod(sandboxes.fit)

    def forwarding(self, families: Collection[int], node_ips: Collection[str]) -> Forwarding:
        return Forwarding(kernel.routed_before(families), routers.uplinks(node_ips))

    def serve(self, handle: Callable[[Message], Message]) -> None:
        """Answers the CNI plugin from now on, each call in a thread of its own. Only root may connect."""
        listening = socket.socket(socket.AF_UNIX)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(cni_plugin.SOCKET)
        listening.bind(cni_plugin.SOCKET)
        os.chmod(cni_plugin.SOCKET, 0o600)
        listening.listen(256)

        def accept() -> None:
            while True:
                threading.Thread(target=_answer, args=(listening.accept()[0], handle), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def ask(self, request: Message) -> Message:
        """Asks the sync service, as the plugin does."""
        try:
            return cni_plugin.ask(request, start_seconds=0)
        except cni_plugin.NoRulesError as error:
            raise UnreachableError(str(error)) from None
