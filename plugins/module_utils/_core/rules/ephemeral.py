"""Decide when an agent that an autoscaler owns is removed."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..model import roles
from ..model.state import Member

# A kubelet renews its Lease every 10 s, and the controller manager gives up on it after 50 s.
SILENT_SECONDS = 60
# A server that has not looked for this long cannot tell what it has missed.
_GAP_SECONDS = 60


def problems(node_roles: Collection[str], variables: Mapping[str, Any]) -> list[str]:
    if not (variables.get("node_ephemeral") and roles.is_server(node_roles)):
        return []
    return [
        "A server cannot be ephemeral: it holds the cluster's keys and data. Set keel_node_ephemeral only for agents."
    ]


def is_heard(node: Mapping[str, Any] | None) -> bool:
    """A kubelet that calls its Node not ready is still there."""
    conditions = (node or {}).get("status", {}).get("conditions", ())
    return any(each["type"] == "Ready" and each["status"] != "Unknown" for each in conditions)


def silent(members: Mapping[str, Member], nodes: Mapping[str, Mapping[str, Any]]) -> set[str]:
    """Returns the members that are silent by the controller manager's judgement."""
    return {name for name, each in members.items() if each.node.runs_pods and not is_heard(nodes.get(name))}


def is_held(members: Mapping[str, Member], silent_names: Collection[str]) -> bool:
    """A member that has never had a Node has not fallen silent, so a broken image holds nothing up."""
    counted = [name for name, each in members.items() if each.registered]
    return 2 * sum(name in silent_names for name in counted) > len(counted)


class Silences:
    """One server measures each node's silence on its own monotonic clock, and only while it can hear."""

    def __init__(self) -> None:
        # Each node has its last sign of life, and the seconds since.
        self._nodes: dict[str, tuple[object, float]] = {}
        self._looked: float | None = None
        # For this long the server has heard the cluster, and most nodes.
        self._calm = 0.0
        self.is_held = False

    def note(self, now: float, members: Mapping[str, Member], renewals: Mapping[str, str]) -> None:
        """A renewal is the node's own time, of which only a change counts."""
        has_missed = self._looked is None or now - self._looked > _GAP_SECONDS
        passed = 0.0 if has_missed else now - (self._looked or 0)
        earlier, self._nodes, self._looked = self._nodes, {}, now
        for name, member in members.items():
            sign = member.password_digest, member.since, renewals.get(name)
            last, seconds = earlier.get(name, (None, 0.0))
            self._nodes[name] = sign, seconds + passed if sign == last else 0.0
        self.is_held = is_held(members, {name for name in members if self.seconds(name) >= SILENT_SECONDS})
        self._calm = 0.0 if has_missed or self.is_held else self._calm + passed

    def seconds(self, name: str) -> float:
        return self._nodes[name][1]

    def is_overdue(self, name: str, timeout: int) -> bool:
        """After an outage or a partition, every node gets the whole timeout to come back."""
        return min(self.seconds(name), self._calm) >= timeout
