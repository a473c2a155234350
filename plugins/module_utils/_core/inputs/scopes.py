"""A variable of the cluster or of a run counts on whichever host it is set."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import Problem
from ..model.record import AUTHORITIES
from ..model.survey import InventoryHost
from . import table
from .variable import Scope, Secrecy

CLUSTER = table.names(Scope.FIXED, Scope.CLUSTER)
_FILES = table.names(Scope.RUN_FILE)
RUN = table.names(Scope.RUN, Scope.RUN_FILE)
SECRETS = table.names(Scope.CLUSTER, secrecy=Secrecy.SECRET)
AUTHORITY_SECRETS = (*(f"{part}_ca" for part in AUTHORITIES), "ca_passphrase")

Agreed = tuple[dict[str, Any], dict[str, str]]


def agreed(hosts: Sequence[InventoryHost], names: Iterable[str]) -> Agreed:
    """Returns the variables on which all hosts that set them agree, and the problem with each of the others."""
    found: dict[str, Any] = {}
    problems: dict[str, str] = {}
    for name in names:
        holders = sorted((host for host in hosts if name in host.given), key=lambda host: host.name)
        other = next((host for host in holders if host.given[name] != holders[0].given[name]), None)
        if other is not None:
            problems[name] = Problem.of(
                (holders[0].name, other.name),
                f"keel_{name} is {holders[0].given[name]} for {holders[0].name} and {other.given[name]} for "
                f"{other.name}. Set it once, for all hosts.",
            )
        elif holders:
            found[name] = holders[0].given[name]
    return found, problems


def preferring(first: Sequence[InventoryHost], rest: Sequence[InventoryHost], names: Sequence[str]) -> Agreed:
    """The `rest` count only for what the `first` leave unset."""
    found, problems = agreed(first, names)
    more, more_problems = agreed(rest, [name for name in names if name not in (*found, *problems)])
    return {**found, **more}, {**problems, **more_problems}


def of_run(hosts: Sequence[InventoryHost]) -> Agreed:
    """`hosts` are all of the cluster's, also those that --limit leaves out."""
    found, problems = agreed(hosts, [name for name in RUN if name not in _FILES])
    in_run = [host for host in hosts if host.in_run]
    files, file_problems = preferring(in_run, hosts, _FILES)
    return {**found, **files}, {**problems, **file_problems}
