"""The kinds of hosts that several playbooks have plays for."""

from __future__ import annotations

from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from ._operation import Selection
from ._registered import Registered


def is_current(run: Registered, host: InventoryHost) -> bool:
    """It has finished joining, and no restore or removal has left it behind. An agent enrols anew to be a server."""
    is_left_behind = host.membership.epoch < run.plan.epoch or host.name in run.plan.returning
    return host.membership.complete and not is_left_behind and not host.becomes_server


def joined(run: Registered) -> list[InventoryHost]:
    return [host for host in run.reachable if is_current(run, host)]


def turn_order(host: InventoryHost) -> tuple[bool, bool]:
    """A server that has lost its address is down until its turn, and so holds up the others'.

    The first to pass its gate saves the shared settings, which only a control plane's gate tries.
    """
    return not host.has_lost_address, roles.CONTROL_PLANE not in host.roles


def founder(run: Registered) -> list[InventoryHost]:
    return [host for host in run.reachable if host.name == run.plan.founder]


SHARED: dict[str, Selection] = {
    "reachable": lambda run: run.reachable,
    "unreachable": lambda run: [host for host in run.all if host.silence],
    "any": lambda run: run.any,
    "founder": founder,
    "joined": joined,
}
