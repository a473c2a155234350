from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

from ...module_utils._core.model import roles
from ...module_utils._core.model.survey import InventoryHost
from .. import _exports
from .._call import Options, call, the_cluster
from .._exports import Exported
from .._operation import Operation
from .._run import Run


@dataclass(frozen=True)
class Taken:
    node_name: str = ""
    path: str = ""
    url: str = ""
    dest: str = ""


@dataclass(frozen=True)
class Listed:
    snapshots: tuple[dict[str, Any], ...] = ()
    urls: tuple[str, ...] = ()
    s3_error: str = ""


def _is_listing(run: Run) -> bool:
    return run.plan.given.get("snapshot_action") == "list"


def _servers_to_list(run: Run) -> list[InventoryHost]:
    servers = [host for host in run.reachable if host.membership.node.is_server]
    coordinator = [host for host in run.planned.outside if host.name == run.plan.coordinator]
    return (servers or coordinator) if _is_listing(run) else []


@call(Exported, about=the_cluster)
def export_token(run: Run) -> Options:
    return _exports.server_token(run, by_default=not _is_listing(run))


@call(Taken, about=the_cluster)
def take_snapshot(run: Run) -> Options:
    options = {"dest": run.plan.given.get("snapshot_dest"), "known_token_id": run.result(Exported).known_token_id}
    return None if _is_listing(run) else options


@call(Listed, about=lambda run: str(run.option("cluster_server")))
def list_snapshots(_run: Run) -> Options:
    return {"state": "listed"}


def _listing(run: Run) -> list[str]:
    results, lines = {host.name: run.result(Listed, host.name) for host in _servers_to_list(run)}, []
    for server, result in results.items():
        for each in result.snapshots:
            taken = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(each["taken"]))
            lines.append(f"{server}: {each['path']} ({each['size'] >> 10} KiB, {taken})")
    lines += sorted({url for result in results.values() for url in result.urls})
    return [
        *(lines or ["There is no snapshot."]),
        *sorted({result.s3_error for result in results.values() if result.s3_error}),
        *(
            f"{host.name} did not answer, and may hold more."
            for host in run.all
            if host.silence and roles.is_server(host.roles)
        ),
    ]


class Snapshot(Operation):
    writes_files = exports = True
    results = (Taken,)
    selections = {"servers_to_list": _servers_to_list}

    def summary(self, run: Run) -> list[str]:
        if _is_listing(run):
            return _listing(run)
        snapshot = run.result(Taken)
        copies = [
            f"It is sealed with the server token, and copied to {each}."
            for each in (snapshot.url, snapshot.dest)
            if each
        ]
        return [
            f"The snapshot is verified, and is on {snapshot.node_name} as {snapshot.path}.",
            *(copies or ["Next: keep a copy off the cluster, with keel_snapshot_dest or keel_s3_url."]),
        ]

    def facts(self, run: Run) -> dict[str, Any]:
        return {"snapshot": {name: value for name, value in vars(run.result(Taken)).items() if value}}


OPERATION = Snapshot()
