"""Tries the add-ons for `status`, and writes nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Sequence

from ..._core.addons import catalog
from ..._core.errors import KeelError
from ..._core.model.findings import Finding, Kind
from ..._host.host import Host
from ..._host.remote import kube
from . import ledger
from .trials import Trials

# A node or a pod that has just started gets this long, since a first metric takes two measurements.
_STARTING_SECONDS = 60


def _look(host: Host, trial: Trials) -> None:
    with contextlib.suppress(KeelError):
        return trial.look()
    stamps = (kube.condition(node, "Ready").get("lastTransitionTime") for node in host.kube.items(kube.NODES))
    is_starting = trial.is_starting() or any(map(trial.is_young, filter(None, stamps)))
    return host.clock.retry(trial.look, KeelError, _STARTING_SECONDS if is_starting else 0, pause=1)


def _findings(host: Host, choice: catalog.Choice, name: str, nodes: Collection[str]) -> Iterator[Finding]:
    namespace = catalog.RELEASES[name].namespace
    try:
        if (entry := ledger.read(host.kube).get(name)) is None:
            yield Kind.ADDON_MISSING.of(addon=name)
            return
        trial = Trials(host, name, choice.chart(name, entry.values), nodes)
        _look(host, trial)
        if waiting := trial.unserved():
            yield Kind.ADDON_BACKLOG.of(addon=name, names=waiting, is_warning=True)
    except KeelError as error:
        yield Kind.ADDON_FAULT.of(addon=name, error=error, namespace=namespace)


def findings(host: Host, names: Sequence[str], kubernetes: str, nodes: Collection[str]) -> tuple[Finding, ...]:
    """`nodes` are those that are up."""
    choice = catalog.Choice(tuple(names), kubernetes)
    found = host.clock.in_parallel(lambda name: list(_findings(host, choice, name, nodes)), names, len(names))
    return tuple(each for some in found for each in some)
