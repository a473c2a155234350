"""End the requests that a revoked certificate has open on this host's API server, and spare all others."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from pathlib import Path

from ..._core.components import audit_log
from ..._core.revocation import marks, sessions
from ..._core.revocation.section import NODE, TICKETS, UNMARKED, Revocation
from ..._core.revocation.sessions import Connection, Request
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.store.node_files import NodeState
from . import lists

# The log tells within this time that a request has ended with its connection.
_LOG_SECONDS = 1
# After this many connections that carried no such request, the remaining suspects all end at once.
_MISSES = 3
_LONGEST_LINE = 16 * 1024


class _Log:
    """Searches all of the log once, and from then on reads only what is added."""

    def __init__(self, host: Host, path: Path, revocations: Sequence[Revocation]) -> None:
        self._host, self._path, self._revocations = host, path, revocations
        self._since, self._found = float(host.disk.read(lists.STARTED) or 0), dict[str, Request]()
        self._position: int | None = None

    def _new_lines(self) -> list[str]:
        disk, path, position = self._host.disk, self._path, self._position
        size = disk.info(path).size if disk.exists(path) else 0
        self._position = size
        if position is not None and 0 < position <= size:
            with disk.open(path, "rb") as stream:
                # A line may have been half written at the last look.
                stream.seek(max(position - _LONGEST_LINE, 0))
                return stream.read().decode(errors="replace").split("\n")
        rotated = (
            each for each in disk.glob(path.parent, f"{path.stem}-*.log") if disk.info(each).modified >= self._since
        )
        return self._host.connections.logged([*sorted(rotated), path], sessions.words(self._revocations))

    def requests(self) -> list[Request]:
        self._found = sessions.requests(self._new_lines(), self._revocations, self._since, self._found)
        return list(self._found.values())


def _open(made: Sequence[Request]) -> set[str]:
    return {each.id for each in made if each.is_open}


def _end_logged(host: Host, log: _Log) -> list[Connection]:
    ended: list[Connection] = []
    made, misses = log.requests(), 0
    while _open(made):
        suspects = [each for each in sessions.suspects(host.connections.listed(), made) if each not in ended]
        if not suspects:
            break
        for each in suspects if misses >= _MISSES else suspects[:1]:
            host.connections.end(each)
            ended.append(each)
        before, deadline = _open(made), host.clock.monotonic() + _LOG_SECONDS
        while before <= _open(made := log.requests()) and host.clock.monotonic() < deadline:
            host.clock.sleep(0.03)
        misses += before <= _open(made)
    return ended


def _end_unlogged(
    host: Host, node_state: NodeState, store: Datastore, revoked: Sequence[Revocation]
) -> list[Connection]:
    """Without the log, a node is known by its addresses, and a person by being neither a node nor a pod."""
    members = {ip for member in store.members().values() for ip in member.node.ips}
    pods = [ipaddress.ip_network(cidr) for cidr in node_state.trust.settings.pod_cidr]
    people = [
        each
        for each in revoked
        if each.kind not in (NODE, TICKETS) and (each.kind, each.name) != (UNMARKED, marks.PROXY)
    ]
    of_nodes = {ip for each in revoked for ip in each.ips}

    def is_suspect(ip: str) -> bool:
        address = ipaddress.ip_address(ip)
        is_ours = ip in members or address.is_loopback or any(address in cidr for cidr in pods)
        return ip in of_nodes or (bool(people) and not is_ours)

    # A connection that is gone after this pause carried a short request.
    earlier = set(host.connections.listed())
    host.clock.sleep(_LOG_SECONDS)
    ended = [each for each in host.connections.listed() if each in earlier and is_suspect(each.ip)]
    for each in ended:
        host.connections.end(each)
    return ended


def end(host: Host, node_state: NodeState, store: Datastore, revocations: Sequence[Revocation]) -> list[Connection]:
    """The API server must refuse these certificates by now. Returns the connections that were ended."""
    path = audit_log.log_of_sessions(node_state.config.settings)
    if path:
        return _end_logged(host, _Log(host, Path(path), revocations))
    return _end_unlogged(host, node_state, store, revocations)
