"""Reads cluster-wide variables, also from hosts that no task of this run sees."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..module_utils._core.errors import KeelError
from ..module_utils._core.inputs import charts, scopes, variables
from ..module_utils._core.model import roles, tokens
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules import dropped_settings
from ..module_utils._core.rules.planning import Plan
from . import _variables
from ._run import Run


def secret_in(templar: Any, source: Mapping[str, Any], name: str) -> str:
    value = _variables.read(templar, source, [variables.PREFIX + name])[0].get(variables.PREFIX + name)
    return "" if variables.is_unset(value) else str(value)


def cluster_secret(run: Run, plan: Plan, name: str) -> str:
    """Returns the secret from whichever host sets it, or ""."""
    value, holder = secret_in(run.templar, run.variables, name), plan.secret_holders.get(name)
    return value if value or not holder else secret_in(run.templar, run.variables_of(holder), name)


def secrets(run: Run, *names: str) -> dict[str, str | None]:
    return {name: cluster_secret(run, run.plan, name) or None for name in names}


def _compared(name: str, value: str) -> str:
    """Returns "" for an agent's join token, which is that host's own."""
    if name not in ("token", "new_token") or not value:
        return value.strip()
    try:
        token = tokens.parse(value)
    except KeelError:
        return value
    return token.secret if token.role == "server" else ""


class Inventory:
    def __init__(self, run: Run, surveyed: Sequence[InventoryHost]) -> None:
        self._templar, self._surveyed = run.templar, {host.name for host in surveyed}
        listed = roles.cluster_hosts(run.variables["groups"], surveyed[0].given) if surveyed else []
        self._sources = {name: run.variables_of(name) for name in sorted({*listed, *self._surveyed})}

    def unsurveyed(self) -> list[InventoryHost]:
        """Returns the agents that --limit leaves out, without their per-host variables."""
        names, found = [variables.PREFIX + name for name in (*scopes.CLUSTER, *scopes.RUN, "drain_timeout")], []
        for host, source in self._sources.items():
            if host not in self._surveyed:
                raw, unread = _variables.read(self._templar, source, names)
                parsed, problems = variables.checked({key.removeprefix(variables.PREFIX): raw[key] for key in raw})
                mentioned = dropped_settings.mentioned(raw, parsed)
                found.append(
                    InventoryHost(
                        host, (roles.WORKER,), parsed, (*unread, *problems), in_run=False, mentioned=mentioned
                    )
                )
        return found

    def _values(self, name: str) -> Iterator[tuple[str, str]]:
        for host, source in self._sources.items():
            if value := _compared(name, secret_in(self._templar, source, name)):
                yield host, value

    def secret_holders(self) -> dict[str, str]:
        keys = {key for source in self._sources.values() for key in source if key.startswith(variables.PREFIX)}
        lists = sorted(filter(charts.is_list, (key.removeprefix(variables.PREFIX) for key in keys)))
        firsts = {name: next(self._values(name), ("", ""))[0] for name in dict.fromkeys((*scopes.SECRETS, *lists))}
        return {name: host for name, host in firsts.items() if host}

    def secret_conflicts(self, names: Iterable[str]) -> list[str]:
        """Pass only the secrets that the run uses, since each host's value may be a look-up."""
        problems = []
        for name in names:
            values = self._values(name)
            first, value = next(values, ("", ""))
            if other := next((host for host, each in values if each != value), ""):
                problems.append(f"keel_{name} differs between {first} and {other}. Set it once, for all hosts.")
        return problems
