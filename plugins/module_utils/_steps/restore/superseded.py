"""A node whose epoch a restore has ended: it stops, and its data is moved aside."""

from __future__ import annotations

from ..._core import layout
from ..._core.components import units
from ..._core.outcome import Change
from ..._host.linux import systemd
from ..._host.store import aside


def stop(*, dry_run: bool) -> tuple[Change, ...]:
    """For good: they do not come back at a reboot. Containers keep running."""
    present = [units.service(name) for name in units.EVERY if systemd.is_enabled(units.service(name))]
    if not dry_run:
        for stage in reversed(units.STAGES):
            systemd.act("stop", [unit for unit in map(units.service, stage) if unit in present])
        for unit in present:
            systemd.disable(unit)
    return tuple(Change("stop", unit) for unit in present)


def set_aside(*, dry_run: bool) -> tuple[Change, ...]:
    """Leaves a blank host."""
    changes = stop(dry_run=dry_run)
    if not dry_run:
        aside.move(layout.ETCD_START)
        aside.move_etcd_data()
        aside.move(layout.IDENTITY)
    return (*changes, Change("move", f"the data of its earlier epoch to {layout.ASIDE}"))
