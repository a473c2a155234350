"""Checks ServiceCIDRs against the cluster's other addresses, before anything changes."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..module_utils._core.errors import KeelError
from ..module_utils._core.model.settings import ClusterSettings
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules import planning, service_ranges
from ..module_utils._core.rules.planning import Plan
from . import _manifests


def problems(hosts: Sequence[InventoryHost], plan: Plan, shared: ClusterSettings) -> list[str]:
    """Those of the cluster count only against new hosts, so that none keeps site from mending the others."""
    nodes = {each.name: each.ips for host in hosts for each in host.membership.servers}
    new: dict[str, tuple[str, ...]] = {}
    for host in (each for each in hosts if not each.silence):
        # The preflight reports a host that has no usable address.
        with contextlib.suppress(KeelError):
            (nodes if host.joined else new)[host.node_name] = planning.node(host, plan).ips
    objects: list[dict[str, object]] = []
    # The check of the controller's files reports a manifest that cannot be read.
    with contextlib.suppress(KeelError):
        objects = _manifests.read(plan.given.get("manifests", ()))
    listed = service_ranges.added(each for each in objects if each["kind"] == "ServiceCIDR")
    found = [
        f"In keel_manifests, {each}. Choose another range."
        for each in service_ranges.overlaps(listed, shared, {**nodes, **new})
    ]
    present = {cidr for host in hosts for cidr in host.membership.service_ranges}
    return found + [
        f"The address {ip} of {name} is in {cidr}, which a ServiceCIDR has added for Services. Use another address."
        for name, own in new.items()
        for ip in own
        for cidr in sorted(present)
        if service_ranges.covers([cidr], ip)
    ]
