from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def is_offered(module: str, params: Mapping[str, Any]) -> bool:
    """Tells whether a task is first offered to the sync service, which neither runs Helm nor holds manifests."""
    if module == "cluster_config":
        return not (params["manifests"] or params["charts"])
    return module == "node_info" and bool(params["compare"])
