"""Parses keel_addons and keel_addon_values."""

from __future__ import annotations

from typing import Any

from .. import values

# They are installed in this order, since the ingress may take an address from the load balancer.
NAMES = STORAGE, METRICS, LOAD_BALANCER, INGRESS = "storage", "metrics", "load_balancer", "ingress"
ALL, NONE = "all", "none"
# The record stores these variables.
SETTINGS = ("addons", "load_balancer_addresses")


def _name(value: Any, *others: str) -> str:
    return values.one_of(*NAMES, *others)(values.text(value).replace("-", "_"))


def names(value: Any) -> list[str]:
    found = values.list_of(lambda each: _name(each, ALL, NONE))(value)
    if NONE in found and len(found) > 1:
        raise ValueError("has none beside other names. Keep one or the other.")
    return [each for each in (ALL, *NAMES) if each in found]


def chart_values(value: Any) -> dict[str, dict[str, Any]]:
    found = {}
    for key, given in values.mapping(value).items():
        if (name := key.lower().replace("-", "_")) not in NAMES:
            raise ValueError(f"has the key {key[:40]!r}. Put a chart's values under one of: {', '.join(NAMES)}.")
        if not isinstance(given, (dict, type(None))):
            raise ValueError(f"must have a mapping of the chart's values under {name}.")
        found[name] = given or {}
    return found
