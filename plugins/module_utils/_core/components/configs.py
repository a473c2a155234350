from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .. import layout
from ..layout import current
from .node_spec import NodeSpec


def as_json(document: Mapping[str, Any]) -> str:
    return json.dumps(document, indent=2, sort_keys=True) + "\n"


def _kubeconfig(server: str, server_name: str, name: str, user: Mapping[str, str]) -> str:
    cluster = {"server": server, "certificate-authority": current("pki/server-ca.crt")}
    return as_json(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": "local", "cluster": cluster | ({"tls-server-name": server_name} if server_name else {})}
            ],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": name}}],
            "current-context": "local",
        }
    )


def kubeconfig(spec: NodeSpec, leaf: str) -> dict[str, str]:
    server = layout.url(layout.LOOPBACK, layout.API_BALANCER_PORT)
    user = {"client-certificate": current(f"pki/{leaf}.crt"), "client-key": current(f"pki/{leaf}.key")}
    server_name = layout.API_NAME if spec.record.carried.is_foreign else ""
    return {f"{leaf}.kubeconfig": _kubeconfig(server, server_name, leaf, user)}


def webhook(route: str) -> str:
    """The join server is verified, or whatever took its port while it was down could answer in its place."""
    return _kubeconfig(layout.url(layout.LOOPBACK, layout.JOIN_PORT) + route, layout.JOIN_SERVER_NAME, "nobody", {})


def client_files(leaf: str) -> tuple[str, ...]:
    """A client rereads its certificate only every five minutes, and its CA never."""
    return f"{leaf}.kubeconfig", f"pki/{leaf}.crt", "pki/server-ca.crt"


def haproxy_digest(text: str) -> str:
    return text.partition("description ")[2][:32]
