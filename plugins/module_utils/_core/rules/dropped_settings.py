"""A forgotten `-e` looks like a setting that is no longer wanted, so none is dropped unasked."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .. import releases
from ..errors import Problem
from ..inputs import table
from ..inputs.variables import PREFIX
from ..model import settings
from ..model.record import Record
from ..model.settings import ClusterSettings, NodeSettings
from ..model.state import NodeConfig, Peer
from ..model.survey import InventoryHost
from .topology import about, names

# `upgrade` moves these images to the new version's if they are unset.
IMAGES = ("pause_image", "coredns_image")
# `site` takes these settings back to their defaults if they are unset.
OF_SITE = frozenset(table.VARIABLES) - {*settings.RUNTIME, "coredns_image"}


def mentioned(raw: Mapping[str, Any], given: Collection[str]) -> tuple[str, ...]:
    stated = (name.removeprefix(PREFIX) for name in raw if name.startswith(PREFIX))
    return tuple(name for name in stated if name not in given)


def _changed(node: Peer, config: NodeConfig, trust: Record, *, to_default: bool) -> tuple[str, ...]:
    """Returns the settings that differ from what the node would have without any variable."""
    own = config.settings, settings.for_node(node.roles, config.adopted), NodeSettings()
    shared = trust.settings, settings.overlay(ClusterSettings(), trust.carried.shared), ClusterSettings()
    return tuple(
        name
        for stored, unstated, default in (own, shared)
        for name, value in vars(stored).items()
        if value != getattr(unstated, name) and (value == getattr(default, name)) == to_default
        if name not in settings.FIXED and not _is_stock_image(name, value)
    )


def _is_stock_image(name: str, value: Any) -> bool:
    return name in IMAGES and value in ("", *(getattr(row, name) for row in releases.TABLE))


def customised(node: Peer, config: NodeConfig, trust: Record) -> tuple[str, ...]:
    return _changed(node, config, trust, to_default=False)


def unadopted(node: Peer, config: NodeConfig, trust: Record) -> tuple[str, ...]:
    return _changed(node, config, trust, to_default=True)


def _needing_variables(host: InventoryHost) -> tuple[str, ...]:
    return (*host.membership.customised, *(host.membership.unadopted if host.given.get("keep_adopted", True) else ()))


def _is_stated(name: str, host: InventoryHost) -> bool:
    return name in host.given or name in host.mentioned


def of_nodes(hosts: Sequence[InventoryHost], counted: Collection[str]) -> list[str]:
    """A setting that goes with a role that the host gives up is no loss."""
    holders: dict[str, list[InventoryHost]] = {}
    for host in hosts:
        dropped = [name for name in _needing_variables(host) if name in counted and not _is_stated(name, host)]
        for name in dropped:
            if name not in settings.SHARED and name in settings.read_by(host.roles):
                holders.setdefault(name, []).append(host)
    return [about(each, f"{PREFIX}{name} on {names(each, most=len(each))}") for name, each in holders.items()]


def of_cluster(server: InventoryHost, hosts: Sequence[InventoryHost], counted: Collection[str]) -> list[str]:
    """A cluster-wide variable counts on whichever of the `hosts` it is set."""
    return [
        about([server], f"{PREFIX}{name} of the whole cluster")
        for name in _needing_variables(server)
        if name in counted and name in settings.SHARED and not any(_is_stated(name, host) for host in hosts)
    ]


def problems(dropped: Sequence[str], way_out: str) -> list[str]:
    listed = "".join(f"\n  - {line}" for line in dropped)
    text = f"These settings are in use, and no variable states them any more:{listed}\n  {way_out}"
    return [Problem.of((host for line in dropped for host in getattr(line, "hosts", ())), text)] if dropped else []


def warnings(dropped: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"Back to its default, since no variable states it: {line}." for line in dropped)
