"""Take a verified snapshot, or list those that exist."""

from __future__ import annotations

import time
from typing import Any

from ...module_utils._core.model import roles
from .._operation import ANY_PHASE, Operation
from .._registered import Registered

_SNAPSHOT, _LISTS = "_cluster_snapshot", "_cluster_snapshots"


def _is_listing(run: Registered) -> bool:
    return run.plan.given.get("snapshot_action") == "list"


def _servers_to_list(run: Registered) -> list[str]:
    servers = [host.name for host in run.reachable if host.membership.node.is_server]
    return (servers or [run.plan.coordinator]) if _is_listing(run) else []


def _listing(run: Registered) -> list[str]:
    results, lines = run.result(_LISTS)["results"], []
    for result in results:
        for each in result["snapshots"]:
            taken = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(each["taken"]))
            lines.append(f"{result['cluster_server']}: {each['path']} ({each['size'] >> 10} KiB, {taken})")
    lines += sorted({url for result in results for url in result["urls"]})
    return [
        *(lines or ["There is no snapshot."]),
        *sorted({result["s3_error"] for result in results if "s3_error" in result}),
        *(
            f"{host.name} did not answer, and may hold more."
            for host in run.all
            if host.silence and roles.is_server(host.roles)
        ),
    ]


class Snapshot(Operation):
    beside_adoption = ANY_PHASE
    writes_files = exports = True
    results = (_SNAPSHOT,)
    questions = {"servers_to_list": _servers_to_list}

    def summary(self, run: Registered) -> list[str]:
        if _is_listing(run):
            return _listing(run)
        snapshot = run.result(_SNAPSHOT)
        copies = [f"It is copied to {snapshot[key]}." for key in ("url", "dest") if key in snapshot]
        return [
            f"The snapshot is verified, and is on {snapshot['node_name']} as {snapshot['path']}.",
            *(copies or ["Next: keep a copy off the cluster, with keel_snapshot_dest or keel_s3_url."]),
        ]

    def facts(self, run: Registered) -> dict[str, Any]:
        snapshot = run.result(_SNAPSHOT)
        return {"snapshot": {key: snapshot[key] for key in ("node_name", "path", "url", "dest") if key in snapshot}}


OPERATION = Snapshot()
