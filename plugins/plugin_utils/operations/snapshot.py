"""Take a verified snapshot."""

from __future__ import annotations

from typing import Any

from .._operation import Operation
from .._registered import Registered

_SNAPSHOT = "_cluster_snapshot"


class Snapshot(Operation):
    writes_files = exports = True
    results = (_SNAPSHOT,)

    def summary(self, run: Registered) -> list[str]:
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
