"""site ends with a verified copy of a snapshot in S3, or fails."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from ._call import Options, call
from ._exports import Exported
from ._run import Run


@dataclass(frozen=True)
class BackedUp:
    url: str = ""
    msg: str = ""


def copying(run: Run) -> list[InventoryHost]:
    return [host for host in run.reachable if roles.ETCD in host.roles and "s3_url" in host.given]


@call(BackedUp)
def back_up(run: Run) -> Options:
    return {"state": "copied", "known_token_id": run.result(Exported).known_token_id}


def whereabouts(run: Run) -> list[str]:
    urls = [url for host in copying(run) if (url := run.result(BackedUp, host.name).url)]
    if run.plan.founder and not copying(run):
        return ["Its snapshots lie only on its servers. To keep copies elsewhere, set keel_s3_url."]
    return [f"A verified backup is in S3: {url}" for url in urls[:1]]


def failures(run: Run) -> list[str]:
    results = (run.result(BackedUp, host.name) for host in copying(run))
    return [f"NO BACKUP, although the cluster runs. {each.msg} Then run site again." for each in results if each.msg]
