"""A remark is one thing that `status` says, in a form that a program can decide by."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from .findings import Finding, Kind


class Topic(enum.Enum):
    """These are found by looking at the whole cluster. Each has its word and the names of its fields."""

    NO_QUORUM = ("no_quorum",)
    ETCD_ALARM = "etcd_alarm", "alarm"
    PART_DOWN = "part_down", "part", "state"
    NOT_RENEWED = ("not_renewed",)
    REMOVAL_HELD = ("removal_held",)
    UPGRADE_STOPPED = "upgrade_stopped", "cause"
    WRITE_FAILED = "write_failed", "error"
    EXPOSED_KEYS = "exposed_keys", "server", "parts"
    CA_EXPIRES = ("ca_expires",)
    SERVICE_RANGE_OVERLAPS = "service_range_overlaps", "name", "cidr", "other"
    NEAR_QUOTA = ("near_quota",)
    KUBELET_AHEAD = ("kubelet_ahead",)
    UPGRADE_UNFINISHED = ("upgrade_unfinished",)
    UNLISTED_VERSIONS = ("unlisted_versions",)
    NO_COMMON_PACKAGE = ("no_common_package",)
    PACKAGE_TOO_OLD = ("package_too_old",)
    PACKAGE_WENT_BACK = ("package_went_back",)
    OTHER_PACKAGE = ("other_package",)
    ROTATION_UNFINISHED = "rotation_unfinished", "id", "phase"
    CORDONED = ("cordoned",)
    AWAY = ("away",)
    DEPARTED = ("departed",)
    TUNNELS = ("tunnels",)
    LOCK_HELD = "lock_held", "holder"
    TOKEN_UNEXPORTED = ("token_unexported",)
    END_OF_LIFE = ("end_of_life",)
    # These say why there is no view of the cluster.
    NO_CLUSTER = ("no_cluster",)
    NO_ANSWER = "no_answer", "silence"
    NOT_OBSERVED = "not_observed", "error"
    UNFINISHED = ("unfinished",)

    def __init__(self, word: str, *fields: str) -> None:
        self.word, self.fields = word, set(fields)

    def __str__(self) -> str:
        return self.word

    def of(self, message: str, next_step: str = "", nodes: Sequence[str] = (), **fields: str) -> Remark:
        if set(fields) != self.fields:
            raise ValueError(f"a remark on {self} has the fields {sorted(self.fields)}")
        return Remark(self, tuple(nodes), fields, message, next_step)


@dataclass(frozen=True)
class Remark:
    kind: Topic | Kind
    nodes: tuple[str, ...]
    fields: dict[str, str]
    message: str
    next_step: str = ""

    @classmethod
    def of(cls, finding: Finding, node: str = "", site: str = "run site") -> Remark:
        about = f"{node}: " if node else ""
        return cls(finding.kind, (node,) if node else (), finding.fields, about + finding.problem, finding.advice(site))
