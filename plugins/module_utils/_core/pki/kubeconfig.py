from __future__ import annotations

import base64
from typing import Any

from .. import layout
from ..model.record import Record
from ..model.state import ServerList


def encode(pem: str) -> str:
    return base64.b64encode(pem.encode()).decode()


def document(record: Record, server_list: ServerList, certificate: str, key: str, person: str = "") -> dict[str, Any]:
    """Makes one context for the cluster's stable address or, without one, a context for each API server."""
    shared = record.settings
    stable = shared.api_endpoint or (shared.api_vip and layout.url(shared.api_vip, layout.API_PORT))
    servers = {f"{record.name}-{each.name}": layout.url(each.ip, layout.API_PORT) for each in server_list.control_plane}
    if stable:
        servers = {record.name: stable}
    authority, user = encode(record.server_bundle()), f"{person}@{record.name}" if person else f"{record.name}-admin"
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": name, "cluster": {"server": url, "certificate-authority-data": authority}}
            for name, url in servers.items()
        ],
        "contexts": [{"name": name, "context": {"cluster": name, "user": user}} for name in servers],
        "current-context": next(iter(servers), ""),
        "users": [
            {"name": user, "user": {"client-certificate-data": encode(certificate), "client-key-data": encode(key)}}
        ],
    }
