"""Shows one task the run's state and Ansible's variables."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, TypeVar

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._core import formats
from ..module_utils._core.errors import KeelError
from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules.planning import Plan
from ._run_state import PlanIds, Planned, RunState, Surveyed

T = TypeVar("T")


class Run:
    """The lists of hosts take time in proportion to the hosts, and so are not for a task that every host runs."""

    def __init__(self, variables: Mapping[str, Any], templar: Any, state: RunState) -> None:
        self.variables, self.templar, self.state = variables, templar, state
        # A play's own keywords have no host.
        self.name = str(variables.get("inventory_hostname", ""))
        self._by_host: dict[str, Any] = {}

    def variables_of(self, host: str) -> Any:
        # Ansible gathers all of a host's variables anew at each look-up.
        if host not in self._by_host:
            self._by_host[host] = self.variables["hostvars"][host]
        return self._by_host[host]

    def option(self, name: str) -> Any:
        """Returns a variable of the role or of the task."""
        return formats.plain(self.templar.template(self.variables.get(name)))

    def flag(self, name: str) -> bool:
        return bool(boolean(self.option(name) or False))

    def result(self, kind: type[T], about: str = "") -> T:
        """Returns a result with its defaults if no task has left one."""
        return self.state.get(kind, about) or kind()

    def has_result(self, kind: type) -> bool:
        return any(self.state.get(kind, about) for about in ("", *(host.name for host in self.all)))

    @property
    def check_mode(self) -> bool:
        return bool(self.variables.get("ansible_check_mode"))

    @functools.cached_property
    def surveyed(self) -> InventoryHost | None:
        """Returns None for a host in no group of the cluster."""
        return self.result(Surveyed, self.name).host

    @property
    def host(self) -> InventoryHost:
        if self.surveyed is None:
            raise KeelError(
                f"{self.name} is not a surveyed host of the cluster. Run the role kubekeel.cluster.survey first."
            )
        return self.surveyed

    @functools.cached_property
    def plan_ids(self) -> dict[str, int]:
        return self.result(PlanIds).by_host

    @functools.cached_property
    def plan_id(self) -> int:
        """The host's own plan counts, and otherwise the newest."""
        return self.plan_ids.get(self.name) or max(self.plan_ids.values(), default=0)

    @functools.cached_property
    def planned(self) -> Planned:
        return self.result(Planned, str(self.plan_id))

    @property
    def plan(self) -> Plan:
        return self.planned.plan

    @functools.cached_property
    def all(self) -> list[InventoryHost]:
        """Returns the play's hosts that the plan is for."""
        names = (name for name, plan_id in self.plan_ids.items() if plan_id == self.plan_id)
        return [host for name in names if (host := self.result(Surveyed, name).host)]

    @functools.cached_property
    def reachable(self) -> list[InventoryHost]:
        """etcd hosts come first and agents last, so that none waits for a host that has no fork yet."""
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
        """Returns the current `serial` batch, without failed hosts."""
        return [str(name) for name in self.variables["ansible_play_batch"]]

    @property
    def coordinator(self) -> str:
        """With a join URL that leads elsewhere there is none, until a server of ours has joined."""
        return self.plan.coordinator or next((host.name for host in self.playing if roles.is_server(host.roles)), "")

    def alone(self) -> Run:
        """Returns the run as if it had only this task's host, which takes no time for the others."""
        run = Run(self.variables, self.templar, self.state)
        run.all = [self.surveyed] if self.surveyed else []
        return run
