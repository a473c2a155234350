"""The questions that playbooks and roles ask about a run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._core import formats
from ..module_utils._core.components.labels_and_taints import LabelsAndTaints
from ..module_utils._core.inputs import variables
from ..module_utils._core.model import roles, settings
from ..module_utils._core.rules import planning
from . import _inventory, _manifests, _selection, _summary, _variables
from ._registered import FOUNDING, ROTATION, STAGED, SURVEY, Registered, host_in


class Run:
    """Only `settings` and `private_settings` are for a task that every host runs."""

    def __init__(self, run_variables: Mapping[str, Any], templar: Any) -> None:
        self._run, self._templar = Registered(run_variables), templar

    def hosts(self, kind: str) -> list[str]:
        return [host.name for host in _selection.hosts(self._run, kind)] or ["!all"]

    def excluded_servers(self) -> list[str]:
        """The inventory's servers that --limit, or an earlier failure, keeps out of the survey's play."""
        run = self._run
        playing = dict.fromkeys(run.variables["ansible_play_hosts"])
        first = next(filter(None, (host_in(run.of(name, SURVEY)) for name in playing)), None)
        servers = roles.server_hosts(run.variables["groups"], first.given) if first else []
        return [name for name in servers if name not in playing]

    def settings(self) -> dict[str, Any]:
        host = host_in(self._run.variables[SURVEY])
        return planning.node_settings(host, self._run.plan) if host else {}

    def private_settings(self) -> dict[str, Any]:
        """They are in no registered result, so they are read again. The survey has checked them."""
        names = [variables.PREFIX + name for name in settings.PRIVATE]
        raw = _variables.read(self._templar, self._run.variables, names)[0]
        host = host_in(self._run.variables[SURVEY]) if raw else None
        if host is None:
            return {}
        private = variables.normalise({name.removeprefix(variables.PREFIX): raw[name] for name in raw}, private=True)
        return settings.private_for(host.roles, {**host.given, **private})

    def secret(self, name: str) -> str:
        """One of the cluster's secrets, on whichever host it is set. Empty if on none."""
        run = self._run
        own = _inventory.secret_in(self._templar, run.variables, name)
        holder = run.plan.secret_holders.get(name)
        return own if own or not holder else _inventory.secret_in(self._templar, run.variables_of(holder), name)

    def manifests(self) -> list[Any]:
        return _manifests.read(self._run.plan.given.get("manifests", ()))

    def coordinator(self) -> str:
        """With a join URL that leads elsewhere there is none, until a server of ours has joined."""
        run = self._run
        return run.plan.coordinator or next((host.name for host in run.playing if roles.is_server(host.roles)), "")

    def cluster_name(self) -> str:
        plan = self._run.plan
        founded = self._run.of(plan.founder, FOUNDING).get("cluster_name") if plan.founder else ""
        return str(plan.cluster_name or founded or plan.shared.get("cluster_name", "cluster"))

    def agent_names(self) -> list[str]:
        return [host.node_name for host in self._run.playing if not roles.is_server(host.roles)]

    def node_names(self) -> list[str]:
        return [host.node_name for host in self._run.reachable]

    def phase(self) -> str:
        return str(self._run.of_cluster(ROTATION).get("phase") or "none")

    def staged(self) -> Any:
        return self._run.of(_selection.restoring(self._run)[0].name, STAGED)

    def upgrade_batch(self) -> int:
        return int(self._run.plan.given.get("upgrade_batch", 1))

    def marks(self) -> list[Any]:
        return [
            formats.plain(
                LabelsAndTaints(
                    host.node_name, host.roles, host.given.get("node_labels", {}), host.given.get("node_taints", ())
                )
            )
            for host in self._run.playing
            if roles.runs_pods(host.roles)
        ]

    def memberships(self) -> list[Any]:
        seen = (host.membership for host in self._run.reachable if host.joined)
        return [{"node": formats.plain(each.node), "generation": each.generation} for each in seen]

    def leavers(self) -> list[Any]:
        found = []
        for word in self._run.plan.given.get("nodes", ()):
            host = next((host for host in self._run.all if host.is_named([word])), None)
            if host is None:
                found.append({"name": word})
            else:
                # The host that is then reset is the one to remove, whatever the inventory now calls it.
                name = host.membership.node.name or host.node_name or host.name
                found.append({"name": name, "aliases": [host.given.get("node_ip", ""), *host.aliases], "listed": True})
        return found

    def summary(self, playbook: str) -> dict[str, Any]:
        run = self._run
        silent = [host for host in run.all if host.silence]
        return _summary.summary(playbook, run.plan, run.playing, silent, self.cluster_name(), run.variables)
