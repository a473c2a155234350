from __future__ import annotations

from dataclasses import dataclass, field

from ..._core.backups.later import Memory
from ..backups.request import Source


@dataclass(frozen=True)
class StageRequest:
    source: Source
    confirm: str
    # This etcd opens the snapshot, in place of the one that the snapshot names.
    etcd_version: str = ""
    # The inventory's hosts remember these values.
    latest_epoch: int = 0
    node_names: tuple[str, ...] = ()
    memories: tuple[Memory, ...] = field(default=(), repr=False)
    # If the token must be replaced, this is the new one. Without it, one is generated if the operator can be given it.
    new_token: str = field(default="", repr=False)
    may_generate_token: bool = True
