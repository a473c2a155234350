"""A restore's keel_confirm also lets forgotten variables go back to their defaults, which must not end an ingress."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..inputs import addons
from ..model.survey import InventoryHost


def as_if_stated(
    hosts: Sequence[InventoryHost], others: Sequence[InventoryHost], restored: Sequence[InventoryHost]
) -> list[InventoryHost]:
    """Gives the `hosts` the restored cluster's add-ons and pool, where neither they nor the `others` speak of them."""
    if not restored:
        return list(hosts)
    stored = max((host.membership for host in restored), key=lambda each: each.epoch).settings
    spoken = {name for host in (*hosts, *others) for name in (*host.given, *host.mentioned)}
    kept = {
        name: list(getattr(stored, name)) for name in addons.SETTINGS if name not in spoken and getattr(stored, name)
    }
    return [replace(host, given={**host.given, **kept}) for host in hosts]
