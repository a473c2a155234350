"""Reads which versions of the API the cluster uses: in requests, in etcd and in Helm's releases."""

from __future__ import annotations

import base64
import contextlib
import datetime
import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..._core import documents, values
from ..._core.components import audit_log
from ..._core.components.probes import Sample
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.state import Peer
from ..._core.model.stored_settings import NodeSettings
from ..._core.rules import removed_apis
from ..._core.rules.removed_apis import Requested, Written
from ..._host.etcd.client import Etcd
from ..._host.host import Host
from ..._host.remote.kube import Object

_REGISTRY = b"/registry/"
_PAGE = 100
_LARGEST_RELEASE = 64 << 20
_MOST_CLIENTS = 20
_PAST = ("superseded", "uninstalled")
_GZIP = b"\x1f\x8b"


def minor_served(host: Host, server: Peer) -> str:
    """Returns the minor version as which an API server runs, or nothing if it is down."""
    with contextlib.suppress(UnreachableError):
        told = host.kube.at(server.ip).get("/version") or {}
        major, minor, *_ = told["gitVersion"].lstrip("v").split(".")
        return f"{major}.{told.get('emulationMinor') or minor}"
    return ""


def _audited(host: Host, settings: NodeSettings, rows: Sequence[Requested], since: float) -> Iterator[bytes]:
    """Yields the lines that may be about `rows`, from the log and from its backups of this API server's lifetime."""
    stated = settings.apiserver_args.get("audit-log-path", ())
    log = Path(stated[-1] if stated else str(audit_log.flags(settings).get("audit-log-path", "")))
    marks = [f"/{each.api_version}/".encode() for each in rows]
    for path in host.disk.glob(log.parent, f"{log.stem}*{log.suffix}") if log.is_absolute() and marks else ():
        with contextlib.suppress(OSError), host.disk.open(path, "rb") as stream:
            if host.disk.info(path).modified >= since:
                yield from (line for line in stream if any(mark in line for mark in marks))


def requests(host: Host, server: Peer, settings: NodeSettings | None) -> list[Requested]:
    """`settings` are given if the server is this host, whose audit log then names the clients."""
    metrics = host.clock.retry(lambda: host.kube.at(server.ip).text("/metrics"), UnreachableError, 10)
    rows = {(each.api_version, each.plural): each for each in removed_apis.requested(server.name, metrics)}
    began = removed_apis.started(metrics)
    since = datetime.datetime.fromtimestamp(began, datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%f")
    for line in _audited(host, settings, list(rows.values()), began) if settings else ():
        if (seen := removed_apis.client_in(line, since)) and seen[0] in rows:
            key, verb, client = seen
            if client:
                rows[key] = replace(rows[key], clients=tuple(sorted({*rows[key].clients, client}))[:_MOST_CLIENTS])
            elif not removed_apis.is_housekeeping([verb]):
                rows[key] = replace(rows[key], is_used_inside=True)
    return list(rows.values())


def samples(etcd: Etcd, other_groups: Collection[str]) -> list[Sample]:
    """Holds one page at a time. Most of a large cluster is passed over after its first key.

    That goes for custom resources, which no upgrade changes, and for the core group, which has only ever had v1.
    Secrets, the only values that are encrypted, are in the core group.
    """
    found: dict[tuple[str, str], Sample] = {}
    start, end, size = _REGISTRY, _REGISTRY[:-1] + b"0", 1
    while page := etcd.page(start, end, size):
        for key, value in page:
            folder, kind = key.split(b"/")[2], removed_apis.type_of(value)
            start, size = key + b"\0", _PAGE
            is_core = value.startswith(b"k8s:enc:") or (kind is not None and "/" not in kind[0])
            if (is_core or folder.decode(errors="replace") in other_groups) and key.count(b"/") > 2:
                start, size = _REGISTRY + folder + b"0", 1
                break
            if kind and not is_core:
                first = found.get(kind) or Sample(*kind, key.decode(errors="replace"), 0, value)
                found[kind] = replace(first, count=first.count + 1)
    return list(found.values())


def _manifest(holder: Object) -> str:
    data = base64.b64decode(holder["data"]["release"])
    data = base64.b64decode(data) if holder["kind"] == "Secret" else data
    if data.startswith(_GZIP):
        data = zlib.decompressobj(wbits=31).decompress(data, _LARGEST_RELEASE)
    return str(json.loads(data).get("manifest", ""))


def _current_revisions(host: Host) -> dict[str, str]:
    """Maps each release to the path of the revision from which Helm would upgrade it."""
    found: dict[str, tuple[bool, int, str]] = {}
    for plural in ("secrets", "configmaps"):
        for each in host.kube.metadata_only().items(f"/api/v1/{plural}", labelSelector="owner=helm"):
            metadata = each["metadata"]
            labels, namespace = metadata.get("labels", {}), metadata["namespace"]
            if "name" in labels and labels.get("status") not in _PAST and labels.get("version", "").isdigit():
                path = f"/api/v1/namespaces/{namespace}/{plural}/{metadata['name']}"
                release = f"{namespace}/{labels['name']}"
                rank = (labels.get("status") == "deployed", int(labels["version"]), path)
                found[release] = max(rank, found.get(release, rank))
    return {release: rank[2] for release, rank in found.items()}


def releases(host: Host) -> tuple[list[Written], list[str]]:
    """Returns one object of each kind in each of Helm's releases, and a warning for each that cannot be read."""
    found, warnings = {}, []
    for release, path in _current_revisions(host).items():
        holder = host.kube.get(path)
        try:
            objects = values.unlisted(documents.load_all(_manifest(holder))) if holder else ()
            for each in filter(values.is_object, objects):
                kind = (each["apiVersion"], each["kind"])
                found[release, kind] = Written(*kind, each["metadata"]["name"], release)
        except (ValueError, LookupError, AttributeError, zlib.error, KeelError):
            warnings.append(f"The Helm release {release} cannot be read, so its API versions were not checked.")
    return list(found.values()), warnings
