"""Servers get their rights from a role binding, since system:masters could not be revoked.

No request could create the first binding, so it is written straight into etcd. That also brings it back if it is lost.
"""

from __future__ import annotations

import contextlib
import json
import uuid

from ..._core import layout
from ..._core.components import addons
from ..._core.errors import UnreachableError
from ..._core.model.record import Record
from ..._host.etcd.client import Etcd

KEY = f"/registry/clusterrolebindings/{layout.SERVER_GROUP}"


def _text(record: Record) -> str:
    group = {"apiGroup": addons.RBAC, "kind": "Group", "name": layout.SERVER_GROUP}
    binding = addons.binding(layout.SERVER_GROUP, "cluster-admin", group)
    binding["metadata"]["uid"] = str(uuid.uuid5(uuid.NAMESPACE_URL, record.cluster_id))
    return json.dumps(binding, sort_keys=True)


def is_missing(etcd: Etcd, record: Record) -> bool:
    found = etcd.read(KEY).get(KEY)
    return found is None or found.value != _text(record)


def grant(etcd: Etcd, record: Record) -> None:
    """Over its quota etcd takes no write, and the sync service tries again."""
    with contextlib.suppress(UnreachableError):
        if is_missing(etcd, record):
            etcd.write({KEY: _text(record)})
