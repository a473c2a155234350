"""Notes in a Secret which releases are add-ons, so that a run without the variables loses none of their values."""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass, field
from typing import Any

from ..._core import formats
from ..._core.addons import objects
from ..._host.remote import kube
from ..._host.remote.kube import Kube
from ..._host.remote.kube_apply import Applier

_SECRET = objects.document("v1", "Secret", "kubekeel-addons", "kube-system")


@dataclass(frozen=True)
class Entry:
    # These are the operator's.
    values: dict[str, Any] = field(default_factory=dict, repr=False)
    pool: tuple[str, ...] = ()
    # The add-on has passed the trials that write since it last changed.
    is_proved: bool = False


def read(api: Kube) -> dict[str, Entry]:
    text = (api.get(kube.path_of(_SECRET)) or {}).get("data", {}).get("addons", "")
    found = json.loads(base64.b64decode(text) or "{}")
    return {name: formats.build(Entry, entry, "An add-on's note") for name, entry in found.items()}


def write(api: Kube, entries: dict[str, Entry]) -> None:
    if not entries:
        api.send("DELETE", kube.path_of(_SECRET))
        return
    text = json.dumps(formats.plain(entries), sort_keys=True)
    Applier(api).apply({**_SECRET, "data": {"addons": base64.b64encode(text.encode()).decode()}})
