from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..._core.backups.latest import Owner
from ..._core.errors import KeelError
from ..._core.model.settings import Versions
from ..._host.remote import s3


@dataclass(frozen=True)
class Source:
    """Tells which snapshot to open, and with what."""

    # It is a path, an S3 URL, `latest` or `survivor`.
    snapshot: str
    # The controller has put the content of its file here, and that file has this time.
    upload: str = ""
    modified: int = 0
    # The host's own settings and keys count if these name no store.
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    s3_keys: s3.Keys = field(default_factory=s3.Keys)
    # If the operator names tokens, only those may open the snapshot. The others were found in files.
    named_tokens: tuple[str, ...] = field(default=(), repr=False)
    other_tokens: tuple[str, ...] = field(default=(), repr=False)
    owner: Owner = field(default_factory=Owner)


class LackingError(KeelError):
    """The host lacks the programs of the snapshot's versions."""

    def __init__(self, versions: Versions) -> None:
        super().__init__(
            f"The snapshot needs etcd {versions.etcd} and the API server {versions.kubernetes}. "
            "Run prepare with those versions, or the playbook without --check."
        )
        self.versions = versions
