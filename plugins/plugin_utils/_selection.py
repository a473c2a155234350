"""The kinds of hosts that several playbooks have plays for."""

from __future__ import annotations

from ..module_utils._core.model.survey import InventoryHost
from ._operation import Selection
from ._registered import Registered


def is_current(run: Registered, host: InventoryHost) -> bool:
    """It has finished joining, and no restore has left it behind."""
    return host.membership.complete and host.membership.epoch >= run.plan.epoch


def joined(run: Registered) -> list[InventoryHost]:
    return [host for host in run.reachable if is_current(run, host)]


def founder(run: Registered) -> list[InventoryHost]:
    return [host for host in run.reachable if host.name == run.plan.founder]


SHARED: dict[str, Selection] = {
    "reachable": lambda run: run.reachable,
    "unreachable": lambda run: [host for host in run.all if host.silence],
    "any": lambda run: run.any,
    "founder": founder,
    "joined": joined,
}
