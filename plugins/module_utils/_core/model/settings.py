from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from .. import formats
from ..components import catalog
from ..errors import refuse_all
from ..inputs import table
from ..inputs.variable import Scope
from . import carried, roles
from .record import Record
from .stored_settings import PRIVATE as PRIVATE
from .stored_settings import RUNTIME as RUNTIME
from .stored_settings import ClusterSettings as ClusterSettings
from .stored_settings import NodeSettings as NodeSettings
from .stored_settings import Versions as Versions
from .stored_settings import runtime_of as runtime_of

T = TypeVar("T")

YEAR = 365 * 86400
SHARED = tuple(each.name for each in dataclasses.fields(ClusterSettings))
# These shared settings go with the charts, and not with the nodes.
OF_ADDONS = ("addons", "load_balancer_addresses")
_FIXED_LABELS = {name: table.VARIABLES[name].label for name in table.names(Scope.FIXED)}
# These shared settings are fixed at founding.
FIXED = {name: label for name, label in _FIXED_LABELS.items() if name in SHARED}


def overlay(base: T, variables: Mapping[str, Any]) -> T:
    return formats.build(type(base), {**formats.plain(base), **variables}, "A setting")


def read_by(node_roles: Collection[str]) -> set[str]:
    running = {component.name for component in catalog.for_roles(node_roles)}
    return {
        name
        for name, each in table.VARIABLES.items()
        if running.intersection(each.read_by) and (roles.is_server(node_roles) or not each.servers_only)
    }


def for_node(node_roles: Collection[str], variables: Mapping[str, Any]) -> NodeSettings:
    """Leaves out the settings of components that the node does not run, so that they never change it."""
    read = read_by(node_roles)
    found = overlay(NodeSettings(), {name: value for name, value in variables.items() if name in read})
    named = found.files_named()
    return dataclasses.replace(
        found, extra_files={name: text for name, text in found.extra_files.items() if name in named}
    )


def private_for(node_roles: Collection[str], variables: Mapping[str, Any]) -> dict[str, Any]:
    """Includes the proxy on every node, since every node downloads through it."""
    node_settings = for_node(node_roles, variables)
    found = {**{name: getattr(node_settings, name) for name in PRIVATE}, "http_proxy": variables.get("http_proxy")}
    return {name: value for name, value in found.items() if value}


def _shown(value: Any) -> str:
    return ", ".join(value) if isinstance(value, (list, tuple)) else str(value)


def disagreements(name: str, settings: ClusterSettings, variables: Mapping[str, Any]) -> list[str]:
    stored = {"cluster_name": name, **formats.plain(settings)}
    return [
        f"The {label} {_shown(variables[key])} differs from the cluster's {_shown(stored[key])}, "
        f"and cannot be changed. Set keel_{key} to the cluster's value."
        + (" To give Services more addresses, create a ServiceCIDR, as by keel_manifests." * (key == "service_cidr"))
        for key, label in _FIXED_LABELS.items()
        if key in variables and variables[key] != stored[key]
    ]


def desired(
    record: Record, variables: Mapping[str, Any], *, whole: bool, keeps_addons: bool = False
) -> ClusterSettings:
    """If the variables are `whole`, a setting that they leave out returns to its default."""
    settings = record.settings
    variables = {**variables, **{name: getattr(settings, name) for name in OF_ADDONS if keeps_addons}}
    refuse_all(disagreements(record.name, settings, variables))
    # A newer release's default image is a matter for `upgrade`.
    kept = (*FIXED, "coredns_image")
    base = overlay(ClusterSettings(), {key: getattr(settings, key) for key in kept}) if whole else settings
    earlier = {name: value for name, value in record.carried.shared.items() if whole or name in variables}
    return overlay(base, carried.beneath(earlier, variables))


def stated_ips(variables: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(filter(None, variables.get("node_ip", "").split(",")))
