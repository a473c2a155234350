"""The lookup's questions about which hosts a play or a task is for."""

from __future__ import annotations

from ..module_utils._core.errors import KeelError
from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from . import _selection, operations
from ._operation import Question
from ._registered import SURVEY, Registered, host_in

_KINDS = {
    **_selection.SHARED,
    **{kind: select for operation in operations.ALL.values() for kind, select in operation.selections.items()},
}


def selected(run: Registered, kind: str) -> list[InventoryHost]:
    """A last word `servers` or `agents` narrows any kind."""
    name, _, narrowed = kind.partition(" ")
    if name not in _KINDS or narrowed not in ("", "servers", "agents"):
        raise KeelError(f"There are no hosts of the kind {kind!r}. Use one of: {', '.join(sorted(_KINDS))}.")
    return [
        host for host in _KINDS[name](run) if not narrowed or roles.is_server(host.roles) == (narrowed == "servers")
    ]


def hosts(run: Registered, kind: str) -> list[str]:
    return [host.name for host in selected(run, kind)] or ["!all"]


def is_among(run: Registered, kind: str) -> bool:
    """Every host asks, so the others are looked at only for a host that would be chosen if it were alone."""
    if not selected(run.alone(), kind):
        return False
    host = run.require_host()
    # Only servers are ever compared with each other.
    return not roles.is_server(host.roles) or host.name in hosts(run, kind)


def turns(run: Registered, kind: str) -> list[str]:
    """For a server of that kind, all such servers of the batch in their order. For any other host, none."""
    if not selected(run.alone(), f"{kind} servers"):
        return []
    servers = sorted(selected(run, f"{kind} servers"), key=_selection.turn_order)
    return [host.name for host in servers if host.name in run.batch]


def excluded_servers(run: Registered) -> list[str]:
    """The inventory's servers that --limit, `hosts`, `serial` or an earlier failure keeps out of the survey."""
    batch = dict.fromkeys(run.batch)
    first = next(filter(None, (host_in(run.of(name, SURVEY)) for name in batch)), None)
    servers = roles.server_hosts(run.variables["groups"], first.given) if first else []
    return [name for name in servers if name not in batch]


QUESTIONS: dict[str, Question] = {
    "hosts": hosts,
    "is_among": is_among,
    "turns": turns,
    "excluded_servers": excluded_servers,
}
