"""A rollout takes the agents that are in no inventory to the cluster's versions, a batch at a time."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field, replace
from typing import Any

from .. import releases
from ..inputs import table
from ..values import version_key
from .record import Record
from .stored_settings import RUNTIME, runtime_of

# The holder of a turn speaks much more often than this, and may reboot meanwhile.
SILENT_SECONDS = 300


class Stage(enum.Enum):
    """A turn goes from FETCH to RETURN. A server works in CHECK and DRAIN, and the agent in FETCH and SWITCH."""

    NONE, WAIT = "none", "wait"
    FETCH, CHECK, DRAIN, SWITCH, RETURN = "fetch", "check", "drain", "switch", "return"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Goal:
    kubernetes: str = ""
    # These are the variables for containerd, runc and the pause image that the inventory gives to all of its nodes.
    runtime: dict[str, str] = field(default_factory=dict)

    def runtime_for(self, own: dict[str, Any]) -> dict[str, str]:
        """Returns the variables of a node that has `own`.

        The distribution's containerd is not ours to replace, and a later minor version has migrated its data for good.
        """
        found = {name: own[name] for name in RUNTIME if own.get(name)}
        if now := runtime_of(own).get("containerd_version"):
            is_newer = version_key(now)[:2] > version_key(self.runtime.get("containerd_version", now))[:2]
            found |= {name: self.runtime[name] for name in RUNTIME if name in self.runtime and not is_newer}
        is_chosen = own.get("pause_image", "") not in ("", *(each.pause_image for each in releases.TABLE))
        pause = own["pause_image"] if is_chosen else releases.of(self.kubernetes).pause_image
        return {**found, "pause_image": self.runtime.get("pause_image", pause)}


@dataclass(frozen=True)
class Rules:
    batch: int = table.default("upgrade_batch")
    drain_timeout: int = table.default("drain_timeout")
    drain_discard: bool = False
    health_timeout: int = table.default("health_timeout")
    # An agent downloads from here what no server has for its architecture.
    mirror: str = ""


@dataclass(frozen=True)
class Turn:
    stage: Stage
    # The stage began, and the agent last spoke, at these times.
    since: int
    seen: int
    # The node was off and has no pods, so its turn takes nothing from the cluster.
    is_extra: bool = False
    # The drain evicts the pods with these uids.
    going: tuple[str, ...] = ()

    @property
    def has_switched(self) -> bool:
        return self.stage in (Stage.SWITCH, Stage.RETURN)

    def is_silent(self, now: float) -> bool:
        return now - self.seen > SILENT_SECONDS


@dataclass(frozen=True)
class Rollout:
    KIND = "rollout"

    epoch: int = 0
    goal: Goal = field(default_factory=Goal)
    rules: Rules = field(default_factory=Rules)
    turns: dict[str, Turn] = field(default_factory=dict)
    # While any node has a cause here, no turn begins.
    failures: dict[str, str] = field(default_factory=dict)
    # The rollout began, or a turn last ended, at this time.
    moved: int = 0

    def holds_for(self, record: Record) -> bool:
        """A restore or another upgrade ends a rollout, so that no kubelet goes to a version that the servers lack."""
        return (self.epoch, self.goal.kubernetes) == (record.epoch, record.versions.kubernetes)

    def is_open(self, record: Record) -> bool:
        return self.holds_for(record) and not self.failures

    @property
    def has_room(self) -> bool:
        return sum(not turn.is_extra for turn in self.turns.values()) < self.rules.batch

    def with_turn(self, name: str, turn: Turn) -> Rollout:
        return replace(self, turns={**self.turns, name: turn})

    def without_turn(self, name: str, now: float) -> Rollout:
        rest = {other: turn for other, turn in self.turns.items() if other != name}
        return replace(self, turns=rest, moved=int(now)) if name in self.turns else self

    def failing(self, name: str, cause: str) -> Rollout:
        return replace(self, failures={**self.failures, name: cause})


@dataclass(frozen=True)
class Question:
    """An agent asks for its turn, for an offer of files, or for a piece of one."""

    KIND = "rollout-question"

    node: str
    password: str = field(default="", repr=False)
    # A blank host has only its token, which gives it no turn.
    token: str = field(default="", repr=False)
    # The next four fields say how far the agent is with this goal.
    goal: Goal = field(default_factory=Goal)
    has_files: bool = False
    has_arrived: bool = False
    problem: str = ""
    # These emptyDir volumes hold something.
    filled: tuple[str, ...] = ()
    architecture: str = ""
    paths: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    offset: int = 0


@dataclass(frozen=True)
class File:
    size: int
    sha256: str


@dataclass(frozen=True)
class Reply:
    KIND = "rollout-reply"

    goal: Goal
    rules: Rules
    stage: Stage = Stage.NONE
    # The server has these of the files that were asked for, by path.
    files: dict[str, File] = field(default_factory=dict)
