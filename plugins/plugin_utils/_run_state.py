"""Surveys, plans and module results pass between a run's tasks only through this state."""

from __future__ import annotations

import hashlib
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, cast

from ansible import constants

from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules.planning import Plan

T = TypeVar("T")


@dataclass(frozen=True)
class Surveyed:
    # This is None for a host that is in no group of the cluster.
    host: InventoryHost | None = None


@dataclass(frozen=True)
class SurveyedOutside(Surveyed):
    """The surveyed server is not among the play's hosts."""


@dataclass(frozen=True)
class Planned:
    operation: str = ""
    plan: Plan = field(default_factory=Plan)
    # These are the inventory's servers outside the play.
    outside: tuple[InventoryHost, ...] = ()
    # The operator made this plan with the role `survey`, for later entry points to use.
    is_kept: bool = False


@dataclass(frozen=True)
class PlanIds:
    """Each host follows the last plan that it was part of."""

    by_host: dict[str, int] = field(default_factory=dict)


class RunState:
    """Holds one value of each type about each subject, such as a host. The empty subject is the cluster.

    Ansible runs each task of each host in a new process, so the values are files in its private directory for this run,
    which it deletes at the end. A killed run leaves them behind, and so none may hold a secret.
    """

    def _path(self, kind: type, about: str) -> Path:
        name = hashlib.sha256(f"{kind.__module__}.{kind.__name__} {about}".encode()).hexdigest()
        return Path(constants.DEFAULT_LOCAL_TMP, f"kubekeel-{name}")

    def get(self, kind: type[T], about: str = "") -> T | None:
        path = self._path(kind, about)
        return cast("T", pickle.loads(path.read_bytes())) if path.exists() else None

    def put(self, value: object, about: str = "") -> None:
        self._path(type(value), about).write_bytes(pickle.dumps(value))
