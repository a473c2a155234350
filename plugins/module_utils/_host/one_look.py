"""A survey checks a node and then compares it with its settings. Both ask the same slow questions."""

from __future__ import annotations

import copy
import functools
from typing import Any

from .._core.components import units
from .host import Host


def _with(adapter: object, **methods: Any) -> object:
    changed = copy.copy(adapter)
    vars(changed).update(methods)
    return changed


def of(host: Host) -> Host:
    """Returns a host that asks each of those only once, and so suits neither a change nor a wait."""
    every = [units.service(name) for name in (*units.EVERY, units.WIREGUARD)]
    statuses = functools.cache(lambda: host.systemd.statuses(every))
    tree = functools.cache(host.disk.read_tree)
    adapters = {
        "systemd": _with(host.systemd, statuses=lambda names: {name: statuses()[name] for name in names}),
        "containers": _with(host.containers, images=functools.cache(host.containers.images)),
        "disk": _with(host.disk, read_tree=lambda root: dict(tree(root))),
    }
    return Host(**{**vars(host), **adapters})
