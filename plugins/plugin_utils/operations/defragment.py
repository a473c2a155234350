"""Compact and defragment etcd."""

from __future__ import annotations

from .._operation import ANY_PHASE, RUN_STATUS, Operation
from .._registered import Registered

_DEFRAGMENT = "_cluster_defragment"


class Defragment(Operation):
    beside_adoption = ANY_PHASE
    results = (_DEFRAGMENT,)

    def summary(self, run: Registered) -> list[str]:
        members = run.result(_DEFRAGMENT)["members"]
        return [*(f"etcd on {name} takes {usage}." for name, usage in members.items()), RUN_STATUS]


OPERATION = Defragment()
