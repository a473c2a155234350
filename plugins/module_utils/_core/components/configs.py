from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .. import layout
from ..layout import current
from .node_spec import NodeSpec


def as_json(document: Mapping[str, Any]) -> str:
    return json.dumps(document, indent=2, sort_keys=True) + "\n"


def kubeconfig(spec: NodeSpec, leaf: str) -> dict[str, str]:
    server = layout.url(layout.LOOPBACK, layout.API_BALANCER_PORT)
    cluster = {"server": server, "certificate-authority": current("pki/server-ca.crt")}
    if spec.record.carried.is_foreign:
        cluster["tls-server-name"] = layout.API_NAME
    user = {"client-certificate": current(f"pki/{leaf}.crt"), "client-key": current(f"pki/{leaf}.key")}
    text = as_json(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": leaf, "user": user}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": leaf}}],
            "current-context": "local",
        }
    )
    return {f"{leaf}.kubeconfig": text}


def client_files(leaf: str) -> tuple[str, ...]:
    """A client rereads its certificate only every five minutes, and its CA never."""
    return f"{leaf}.kubeconfig", f"pki/{leaf}.crt", "pki/server-ca.crt"


def haproxy_digest(text: str) -> str:
    return text.partition("description ")[2][:32]
