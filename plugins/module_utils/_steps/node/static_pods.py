"""The kubeconfigs that an adopted server's own static pods mount, as kube-vip does. They follow the node's."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from ..._core import layout
from ..._core.pki.kubeconfig import encode
from ..._host.host import Host
from ..executor import Step, change

_MARK = "# kubekeel keeps this up to date for the static pods:"


def is_ours(host: Host, path: str) -> bool:
    return host.disk.read(path).startswith(_MARK)


def _text(host: Host, server: str, pods: Sequence[str]) -> str:
    authority, certificate, key = (
        encode(host.disk.read(layout.current(f"pki/{name}"))) for name in ("server-ca.crt", "admin.crt", "admin.key")
    )
    document = {
        **{"apiVersion": "v1", "kind": "Config", "current-context": "local"},
        "clusters": [{"name": "local", "cluster": {"server": server, "certificate-authority-data": authority}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        "users": [{"name": "local", "user": {"client-certificate-data": certificate, "client-key-data": key}}],
    }
    return f"{_MARK} {' '.join(pods)}\n{json.dumps(document, indent=2)}\n"


def _write(host: Host, path: str, text: str, pods: Sequence[str]) -> None:
    """In its place, since a pod's mount holds on to the file. A pod reads it only at its start."""
    host.disk.create(path, text)
    for pod in pods:
        host.containers.signal_pod(pod, "TERM")


def take_over(host: Host, path: str, pods: Sequence[str]) -> Step:
    earlier = host.disk.read(path)
    servers = re.findall(r"""server"?:\s*["']?(https://[^\s"']+)""", earlier) or [
        layout.url(layout.LOOPBACK, layout.API_PORT)
    ]
    if (text := _text(host, servers[0], pods)) != earlier:
        yield change("write", f"{path}, and restart {', '.join(pods)}", _write, host, path, text, pods)


def refresh(host: Host) -> Step:
    for path in map(str, host.disk.glob(layout.KUBERNETES_CONFIG, "*.conf")):
        if is_ours(host, path):
            yield from take_over(host, path, host.disk.read(path).partition("\n")[0].removeprefix(_MARK).split())
