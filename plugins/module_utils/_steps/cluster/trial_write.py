"""Try a write that goes as far as any other, and changes nothing."""

from __future__ import annotations

import contextlib

from ..._host.etcd.datastore import RECORD, Datastore
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import RejectedError

_NAME = "kubekeel-trial"
_DOCUMENT = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": _NAME, "namespace": "kube-system"}}


def run(host: Host, store: Datastore) -> None:
    """Raises UnreachableError unless both the API server and etcd would take it."""
    # A policy's refusal shows that the cluster works.
    with contextlib.suppress(RejectedError):
        path = f"{kube.path_of(_DOCUMENT)}?fieldManager={_NAME}&dryRun=All"
        host.kube.send("PATCH", path, _DOCUMENT, "apply-patch+yaml")
    # The record exists, so the condition fails, but only after etcd has committed it and checked its quota.
    store.etcd.write({f"/kubekeel/{_NAME}": ""}, unchanged={RECORD: 0})
