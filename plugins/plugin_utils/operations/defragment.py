from __future__ import annotations

from dataclasses import dataclass, field

from .._call import Options, call, the_cluster
from .._operation import RUN_STATUS, Operation
from .._run import Run


@dataclass(frozen=True)
class Defragmented:
    members: dict[str, str] = field(default_factory=dict)


@call(Defragmented, about=the_cluster)
def defragment(_run: Run) -> Options:
    return {}


class Defragment(Operation):
    results = (Defragmented,)

    def summary(self, run: Run) -> list[str]:
        members = run.result(Defragmented).members
        return [*(f"etcd on {name} takes {usage}." for name, usage in members.items()), RUN_STATUS]


OPERATION = Defragment()
