from __future__ import annotations

from ..._core import layout
from ..._core.components import units
from ..._core.outcome import Change
from ..._host.host import Host
from ..._host.linux import unit_links
from ..._host.store import aside
from ..executor import Action, Step, change


def stop(host: Host) -> Action:
    """The services stay off after a reboot. This step stops no container."""
    present = [unit for unit in map(units.service, units.EVERY) if unit_links.is_enabled(host, unit)]

    def apply() -> None:
        for stage in reversed(units.STAGES):
            host.systemd.act("stop", [unit for unit in map(units.service, stage) if unit in present])
        for unit in present:
            unit_links.disable(host, unit)

    return Action(apply, [Change("stop", unit) for unit in present])


def move_aside(host: Host) -> Step:
    """Leaves a blank host."""

    def move() -> None:
        aside.move(host, layout.ETCD_START)
        aside.move_etcd_data(host)
        aside.move(host, layout.IDENTITY)

    yield stop(host)
    yield change("move", f"its earlier state to {layout.ASIDE}", move)
