"""Plays and tasks select hosts by kind. An operation adds its own kinds."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ..module_utils._core.errors import KeelError
from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from ._run import Run

Selection = Callable[[Run], list[InventoryHost]]


def is_current(run: Run, host: InventoryHost) -> bool:
    """A current host has joined, and no restore or removal has left it behind. An agent enrols anew to be a server."""
    is_left_behind = host.membership.epoch < run.plan.epoch or host.name in run.plan.returning
    return host.membership.complete and not is_left_behind and not host.becomes_server


def joined(run: Run) -> list[InventoryHost]:
    return [host for host in run.reachable if is_current(run, host)]


def turn_order(host: InventoryHost) -> tuple[bool, bool]:
    """A server that has lost its address is down until its turn, and so holds up the others'.

    The first to pass its gate saves the shared settings, which only a control plane's gate tries.
    """
    return not host.has_lost_address, roles.CONTROL_PLANE not in host.roles


def founder(run: Run) -> list[InventoryHost]:
    return [host for host in run.reachable if host.name == run.plan.founder]


KINDS: dict[str, Selection] = {
    "reachable": lambda run: run.reachable,
    "unreachable": lambda run: [host for host in run.all if host.silence],
    "any": lambda run: run.any,
    "founder": founder,
    "joined": joined,
}
# These are each operation's `own_selections`.
OWN: dict[str, Mapping[str, Selection]] = {}


def selected(run: Run, kind: str) -> list[InventoryHost]:
    """A last word `servers` or `agents` narrows any kind."""
    name, _, narrowed = kind.partition(" ")
    if name not in KINDS or narrowed not in ("", "servers", "agents"):
        raise KeelError(f"There are no hosts of the kind {kind!r}. Use one of: {', '.join(sorted(KINDS))}.")
    found = OWN.get(run.planned.operation, {}).get(name, KINDS[name])(run)
    return [host for host in found if not narrowed or roles.is_server(host.roles) == (narrowed == "servers")]
