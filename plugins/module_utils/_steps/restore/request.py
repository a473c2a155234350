from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..._host.remote import s3


@dataclass(frozen=True)
class StageRequest:
    # It is a path on the controller, an S3 URL, `latest` or `survivor`.
    snapshot: str
    confirm: str
    etcd_version: str
    # The controller has put the snapshot's content here.
    upload: str = ""
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    s3_keys: s3.Keys = field(default_factory=s3.Keys)
    token: str = field(default="", repr=False)
    # The inventory's hosts remember these values.
    cluster_id: str = ""
    latest_epoch: int = 0
    node_names: tuple[str, ...] = ()
