"""What the roles have registered so far in a playbook run."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._core import formats
from ..module_utils._core.errors import KeelError
from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules.planning import Plan

SURVEY, EXCLUDED, PLAN, KEPT_PLAN = "_survey_host", "_survey_excluded", "_survey_plan", "_survey_kept"
PREPARED, FOUNDING, REFRESH, TOKENS = "_node_prepared", "_node_founding", "_node_refresh", "_node_tokens"
RESET, CONFIGURED, EXPORT = "_node_reset", "_cluster_config", "_cluster_export"
ROTATION, UPGRADE = "_cluster_rotation", "_cluster_upgrade"


def host_in(result: Any) -> InventoryHost | None:
    found = (result or {}).get("host")
    return formats.build(InventoryHost, found, "A survey") if found else None


class Registered:
    """The lists of hosts take time in proportion to the hosts, and so are not for a task that every host runs."""

    def __init__(self, variables: Mapping[str, Any], templar: Any) -> None:
        self.variables, self.templar = variables, templar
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

    def result(self, name: str) -> Any:
        """As the host of this task has registered it or, failing that, as the first host of the run that has."""
        return self.variables.get(name) or next(filter(None, (self.of(host.name, name) for host in self.all)), {})

    def flag(self, name: str) -> bool:
        return bool(boolean(self.templar.template(self.variables.get(name, False))))

    @property
    def check_mode(self) -> bool:
        return bool(self.variables.get("ansible_check_mode"))

    @functools.cached_property
    def host(self) -> InventoryHost | None:
        """The host of this task, unless it is in no group of the cluster."""
        return host_in(self.variables.get(SURVEY))

    def require_host(self) -> InventoryHost:
        if self.host is None:
            name = self.variables.get("inventory_hostname", "The host")
            raise KeelError(
                f"{name} is not a surveyed host of the cluster. Run the role kubekeel.cluster.survey first."
            )
        return self.host

    @property
    def _inventory(self) -> list[str]:
        # Without hostvars, Ansible is only checking the syntax.
        return list(self.variables["groups"]["all"]) if "hostvars" in self.variables else []

    @functools.cached_property
    def planned(self) -> Any:
        """The result of `plan` that this task's host has. A play's own keywords have no host, and get the newest."""
        return self.variables.get(PLAN) or max(
            (self.of(name, PLAN) for name in self._inventory), key=lambda each: each.get("id", 0), default={}
        )

    @functools.cached_property
    def plan(self) -> Plan:
        return formats.build(Plan, self.planned.get("plan", {}), "The plan")

    @property
    def cluster_name(self) -> str:
        plan = self.plan
        founded = self.of(plan.founder, FOUNDING).get("cluster_name") if plan.founder else ""
        return str(plan.cluster_name or founded or plan.shared.get("cluster_name", "cluster"))

    @functools.cached_property
    def all(self) -> list[InventoryHost]:
        """The hosts of the plan. Others may still have the survey of an earlier play."""
        names = [name for name in self._inventory if self.of(name, PLAN).get("id") == self.planned.get("id")]
        return [host for host in (host_in(self.of(name, SURVEY)) for name in names) if host is not None]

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

    @property
    def playing_nodes(self) -> list[InventoryHost]:
        return [host for host in self.playing if host.joined]

    @property
    def batch(self) -> list[str]:
        """The play's hosts that have not failed, as far as `serial` lets them run now."""
        return list(self.variables["ansible_play_batch"])

    def alone(self) -> Registered:
        """The run as if it had only this task's host, which takes no time for the others."""
        run = Registered(self.variables, self.templar)
        run.all = [self.host] if self.host else []
        run._by_host = {host.name: self.variables for host in run.all}
        return run
