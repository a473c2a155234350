"""From normalised variables to the settings that a node and the cluster store."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from .. import formats
from ..errors import refuse_all
from . import roles
from .stored_settings import PRIVATE as PRIVATE
from .stored_settings import YEAR as YEAR
from .stored_settings import ClusterSettings as ClusterSettings
from .stored_settings import NodeSettings as NodeSettings
from .stored_settings import Versions as Versions

T = TypeVar("T")


# Chosen at founding, for good.
FIXED = {"pod_cidr": "pod CIDR", "service_cidr": "service CIDR", "cluster_domain": "DNS domain", "cni": "pod network"}
_SNAPSHOT_SETTINGS = ("snapshot_interval", "snapshot_retention", "s3_url", "s3_endpoint", "s3_region")
_CONTROL_PLANE_SETTINGS = ("apiserver_args", "controller_manager_args", "scheduler_args", "audit_log", "audit_policy")
SHARED = tuple(each.name for each in dataclasses.fields(ClusterSettings))


def overlay(base: T, given: Mapping[str, Any]) -> T:
    """`base` with those of the normalised variables `given` that it has a field for."""
    return formats.build(type(base), {**formats.plain(base), **given}, "A setting")


def for_node(node_roles: Collection[str], given: Mapping[str, Any]) -> NodeSettings:
    """Without the settings of components that the node does not run, so that those never change it."""
    control_plane = roles.CONTROL_PLANE in node_roles
    runs = {
        "etcd_args": roles.ETCD in node_roles,
        "extra_files": True,
        **dict.fromkeys(_CONTROL_PLANE_SETTINGS, control_plane),
        **dict.fromkeys(_SNAPSHOT_SETTINGS, roles.is_server(node_roles)),
    }
    found = overlay(
        NodeSettings(), {key: value for key, value in given.items() if runs.get(key, roles.runs_pods(node_roles))}
    )
    named = found.files_named()
    return dataclasses.replace(
        found, extra_files={name: text for name, text in found.extra_files.items() if name in named}
    )


def private_for(node_roles: Collection[str], given: Mapping[str, Any]) -> dict[str, Any]:
    """The private settings that this node has a use for. Every node downloads through the proxy."""
    own = for_node(node_roles, given)
    found = {"http_proxy": given.get("http_proxy"), "registry_auth": own.registry_auth, "extra_files": own.extra_files}
    return {name: value for name, value in found.items() if value}


def _shown(value: Any) -> str:
    return ", ".join(value) if isinstance(value, (list, tuple)) else str(value)


def disagreements(name: str, settings: ClusterSettings, given: Mapping[str, Any]) -> list[str]:
    """Where `given` contradicts what the cluster called `name` was founded with."""
    held = {"cluster_name": name, **formats.plain(settings)}
    return [
        f"The {label} {_shown(given[key])} differs from the cluster's {_shown(held[key])}, and cannot be changed. "
        f"Set keel_{key} to the cluster's value."
        for key, label in {"cluster_name": "cluster name", **FIXED}.items()
        if key in given and given[key] != held[key]
    ]


def desired(name: str, settings: ClusterSettings, given: Mapping[str, Any], *, whole: bool) -> ClusterSettings:
    """The shared settings after `given`. If it is the `whole` truth, what it leaves out returns to its default."""
    refuse_all(disagreements(name, settings, given))
    # A newer release's default image is a matter for `upgrade`.
    kept = (*FIXED, "coredns_image")
    base = overlay(ClusterSettings(), {key: getattr(settings, key) for key in kept}) if whole else settings
    return overlay(base, given)
