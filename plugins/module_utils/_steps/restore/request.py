"""What a restore is asked to stage."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..._host.remote import s3


@dataclass(frozen=True)
class StageRequest:
    # A path on the controller, an S3 URL, `latest` or `survivor`.
    snapshot: str
    confirm: str
    # The installed etcd that opens it.
    etcd_version: str
    # Where the controller has put that path's content.
    upload: str = ""
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    s3_keys: s3.Keys = field(default_factory=s3.Keys)
    token: str = field(default="", repr=False)
    # What the inventory's hosts remember.
    cluster_id: str = ""
    latest_epoch: int = 0
    node_names: tuple[str, ...] = ()
