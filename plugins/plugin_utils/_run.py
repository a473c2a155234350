"""The state of a playbook run, read from the variables that the roles have registered."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from ..module_utils._core import formats, planning, roles
from ..module_utils._core.node_marks import Marks
from ..module_utils._core.planning import Plan
from ..module_utils._core.survey import Host
from . import _summary

SURVEY, EXCLUDED, PLAN = "_survey_host", "_survey_excluded", "_survey_plan"
_FOUNDING, _REFRESH, _ROTATION = "_node_founding", "_node_refresh", "_cluster_rotation"
_RESTORE, _STAGED, _UPGRADE = "_node_restore", "_node_staged", "_cluster_upgrade"


def host_in(result: Any) -> Host | None:
    found = (result or {}).get("host")
    return formats.build(Host, found, "A survey") if found else None


class Run:
    """Each property takes time in proportion to the hosts, so only `settings` is for a task on every host."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables = variables

    def _of(self, host: str, name: str) -> Any:
        return self._variables["hostvars"][host].get(name) or {}

    @functools.cached_property
    def _all(self) -> list[Host]:
        # Without hostvars, Ansible is only checking the syntax.
        names = self._variables["groups"]["all"] if "hostvars" in self._variables else ()
        return [host for host in (host_in(self._of(name, SURVEY)) for name in names) if host is not None]

    @functools.cached_property
    def _plan(self) -> Plan:
        own = self._variables.get(PLAN) or (self._of(self._all[0].name, PLAN) if self._all else {})
        return formats.build(Plan, own.get("plan", {}), "The plan")

    @property
    def _reachable(self) -> list[Host]:
        """etcd hosts first and agents last, so that none waits for a host that has no fork yet."""
        answered = [host for host in self._all if not host.silence]
        return sorted(answered, key=lambda host: (roles.ALL.index(host.roles[0]), host.node_name))

    @property
    def _nodes(self) -> list[Host]:
        return [host for host in self._reachable if self._is_current(host)]

    @property
    def _playing(self) -> list[Host]:
        names = set(self._variables["ansible_play_hosts"])
        return [host for host in self._reachable if host.name in names]

    def _is_current(self, host: Host) -> bool:
        return host.membership.complete and host.membership.epoch >= self._plan.epoch

    def _survivors(self) -> list[Host]:
        return [] if self._plan.founder else [host for host in self._reachable if host.membership.node.has_etcd]

    def _restoring(self) -> list[Host]:
        def progress(host: Host) -> tuple[int, int]:
            examined = self._of(host.name, _RESTORE)
            return examined.get("epoch", 0), examined.get("revision", 0)

        # Later steps register over the survivors' results, so the one that has staged is remembered by that.
        staged = [host for host in self._survivors() if self._of(host.name, _STAGED)]
        chosen = [host for host in self._reachable if host.name == self._plan.founder]
        return chosen or staged or sorted(self._survivors(), key=progress, reverse=True)[:1]

    def _outdated(self, component: str) -> list[Host]:
        """A node whose last change has not passed its gate counts too."""
        target = self._plan.versions
        if component == "kubelet" and self._any and self._of(self._any[0].name, _UPGRADE).get("behind"):
            return []
        found = []
        for host in self._nodes:
            seen = host.membership
            applies, done = {
                "etcd": (seen.node.has_etcd, seen.running.etcd == target.etcd),
                "control_plane": (seen.node.is_server, seen.running.kubernetes == target.kubernetes),
                "kubelet": (seen.node.runs_pods, seen.kubelet_version == target.kubernetes),
            }[component]
            if applies and (seen.on_trial or not done):
                found.append(host)
        return found

    def _is_pending(self, host: Host) -> bool:
        return bool(self._of(host.name, _REFRESH).get("pending"))

    @property
    def _any(self) -> list[Host]:
        """Tasks that are delegated to a server need some host to belong to."""
        return self._reachable or self._all

    @property
    def _rotation(self) -> Any:
        return self._of(self._any[0].name, _ROTATION) if self._any else {}

    @property
    def _waiting(self) -> list[str]:
        return list(self._rotation.get("waiting", ()))

    def _rotating(self) -> list[Host]:
        nodes = {host.node_name: host for host in self._nodes}
        return [nodes[name] for name in self._waiting if name in nodes]

    def _joining(self) -> list[Host]:
        return [
            host
            for host in self._reachable
            if not self._is_current(host) or (not roles.is_server(host.roles) and self._is_pending(host))
        ]

    def hosts(self, kind: str) -> list[str]:
        """For a play's `hosts`. A last word `servers` or `agents` narrows any kind."""
        kind, _, narrowed = kind.partition(" ")
        kinds: dict[str, Callable[[], list[Host]]] = {
            "reachable": lambda: self._reachable,
            "any": lambda: self._any,
            "rotated": lambda: self._nodes if self._rotation.get("changed") and not self._waiting else [],
            "unfinished": lambda: self._any if self._waiting else [],
            "founder": lambda: [host for host in self._reachable if host.name == self._plan.founder],
            "joined": lambda: self._nodes,
            "pending": lambda: [host for host in self._nodes if self._is_pending(host)],
            "joining": self._joining,
            "rotating": self._rotating,
            "survivors": self._survivors,
            "restoring": self._restoring,
            "restored": lambda: [host for host in self._reachable if host.survey.restore],
            **{f"old_{each}": functools.partial(self._outdated, each) for each in ("etcd", "control_plane", "kubelet")},
            "leaving": lambda: [host for host in self._reachable if host.is_named(self._plan.given.get("nodes", ()))],
        }
        found = kinds[kind]()
        wanted = [host for host in found if not narrowed or roles.is_server(host.roles) == (narrowed == "servers")]
        return [host.name for host in wanted] or ["!all"]

    def excluded_servers(self) -> list[str]:
        """The inventory's servers that --limit, or an earlier failure, keeps out of the survey's play."""
        playing = self._variables["ansible_play_hosts"]
        first = next(filter(None, (host_in(self._of(name, SURVEY)) for name in playing)), None)
        servers = roles.server_hosts(self._variables["groups"], first.given) if first else []
        return [name for name in servers if name not in playing]

    def settings(self) -> dict[str, Any]:
        host = host_in(self._variables[SURVEY])
        return planning.node_settings(host, self._plan) if host else {}

    def coordinator(self) -> str:
        """With a join URL that leads elsewhere there is none, until a server of ours has joined."""
        return self._plan.coordinator or next((host.name for host in self._playing if roles.is_server(host.roles)), "")

    def cluster_name(self) -> str:
        founder = self._plan.founder
        founded = self._of(founder, _FOUNDING).get("cluster_name") if founder else ""
        return str(self._plan.cluster_name or founded or self._plan.shared.get("cluster_name", "cluster"))

    def agent_names(self) -> list[str]:
        return [host.node_name for host in self._playing if not roles.is_server(host.roles)]

    def node_names(self) -> list[str]:
        return [host.node_name for host in self._reachable]

    def staged(self) -> Any:
        return self._of(self._restoring()[0].name, _STAGED)

    def upgrade_batch(self) -> int:
        return int(self._plan.given.get("upgrade_batch", 1))

    def marks(self) -> list[Any]:
        return [
            formats.plain(
                Marks(host.node_name, host.roles, host.given.get("node_labels", {}), host.given.get("node_taints", ()))
            )
            for host in self._playing
            if roles.runs_pods(host.roles)
        ]

    def memberships(self) -> list[Any]:
        seen = (host.membership for host in self._reachable if host.joined)
        return [{"node": formats.plain(each.node), "generation": each.generation} for each in seen]

    def leavers(self) -> list[Any]:
        found = []
        for word in self._plan.given.get("nodes", ()):
            host = next((host for host in self._all if host.is_named([word])), None)
            if host is None:
                found.append({"name": word})
            else:
                name = host.node_name or host.name
                found.append({"name": name, "aliases": [host.given.get("node_ip", ""), *host.aliases], "listed": True})
        return found

    def summary(self, playbook: str) -> dict[str, Any]:
        silent = [host for host in self._all if host.silence]
        return _summary.summary(playbook, self._plan, self._playing, silent, self.cluster_name(), self._variables)
