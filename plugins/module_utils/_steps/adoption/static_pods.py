"""Keep the kubeconfigs of an adopted server's own static pods, such as kube-vip, in step with the node's."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path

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
    """Writes in place, since a pod's mount holds on to the file. A pod reads it only at its start."""
    host.disk.create(path, text)
    for pod in pods:
        host.containers.signal_pod(pod, "TERM")


def _server_in(text: str, path: str) -> str:
    """Returns the server of the current context, or this host's own if the kubeconfig does not tell."""
    from ..._core.adoption import programs

    with contextlib.suppress(ValueError, LookupError, TypeError):
        found = programs.document(text, path)
        servers = {each["name"]: str(each["cluster"]["server"]) for each in found["clusters"]}
        used = {each["name"]: each["context"]["cluster"] for each in found.get("contexts") or ()}
        return servers[used.get(found.get("current-context"), found["clusters"][0]["name"])]
    return layout.url(layout.LOOPBACK, layout.API_PORT)


def take_over(host: Host, path: str, pods: Sequence[str]) -> Step:
    earlier = host.disk.read(path)
    if (text := _text(host, _server_in(earlier, path), pods)) != earlier:
        yield change("write", f"{path}, and restart {', '.join(pods)}", _write, host, path, text, pods)


def kubeconfigs(host: Host) -> list[Path]:
    return [path for path in host.disk.glob(layout.KUBERNETES_CONFIG, "*.conf") if is_ours(host, str(path))]


def refresh(host: Host) -> Step:
    for path in map(str, kubeconfigs(host)):
        yield from take_over(host, path, host.disk.read(path).partition("\n")[0].removeprefix(_MARK).split())
