"""What the roles have registered so far in a playbook run."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from ..module_utils._core import formats
from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules.planning import Plan

SURVEY, EXCLUDED, PLAN = "_survey_host", "_survey_excluded", "_survey_plan"
FOUNDING, REFRESH, ROTATION = "_node_founding", "_node_refresh", "_cluster_rotation"
RESTORE, STAGED, UPGRADE = "_node_restore", "_node_staged", "_cluster_upgrade"


def host_in(result: Any) -> InventoryHost | None:
    found = (result or {}).get("host")
    return formats.build(InventoryHost, found, "A survey") if found else None


class Registered:
    """All but `plan` take time in proportion to the hosts, and so are not for a task that every host runs."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.variables = variables
        self._by_host: dict[str, Any] = {}

    def variables_of(self, host: str) -> Any:
        # Ansible gathers all of a host's variables anew at each look-up.
        if host not in self._by_host:
            self._by_host[host] = self.variables["hostvars"][host]
        return self._by_host[host]

    def of(self, host: str, name: str) -> Any:
        return self.variables_of(host).get(name) or {}

    def of_cluster(self, name: str) -> Any:
        """The result of a task that ran once, for all hosts."""
        return self.of(self.any[0].name, name) if self.any else {}

    @functools.cached_property
    def all(self) -> list[InventoryHost]:
        # Without hostvars, Ansible is only checking the syntax.
        names = self.variables["groups"]["all"] if "hostvars" in self.variables else ()
        return [host for host in (host_in(self.of(name, SURVEY)) for name in names) if host is not None]

    @functools.cached_property
    def plan(self) -> Plan:
        own = self.variables.get(PLAN) or (self.of(self.all[0].name, PLAN) if self.all else {})
        return formats.build(Plan, own.get("plan", {}), "The plan")

    @functools.cached_property
    def reachable(self) -> list[InventoryHost]:
        """etcd hosts first and agents last, so that none waits for a host that has no fork yet."""
        answered = [host for host in self.all if not host.silence]
        return sorted(answered, key=lambda host: (roles.ALL.index(host.roles[0]), host.node_name))

    @property
    def any(self) -> list[InventoryHost]:
        """Tasks that are delegated to a server need some host to belong to."""
        return self.reachable or self.all

    @property
    def playing(self) -> list[InventoryHost]:
        names = set(self.variables["ansible_play_hosts"])
        return [host for host in self.reachable if host.name in names]
