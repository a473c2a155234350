from __future__ import annotations

from collections.abc import Mapping, Sequence

from .. import layout
from ..layout import current
from .node_spec import NodeSpec

FRONT_PROXY_USER = "front-proxy-client"
CLIENT_CAS = ("pki/client-ca.crt", "pki/front-proxy-ca.crt")


def command(program: str, ours: Mapping[str, object], extra: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    merged = {**{name: (str(value),) for name, value in ours.items()}, **dict(sorted(extra.items()))}
    return (program, *(f"--{name}={value}" for name, words in merged.items() for value in words))


def node_package(spec: NodeSpec, subcommand: str) -> tuple[str, ...]:
    return layout.PYTHON, "-I", spec.config.package, subcommand


def pair(certificate_flag: str, key_flag: str, leaf: str) -> dict[str, str]:
    return {certificate_flag: current(f"pki/{leaf}.crt"), key_flag: current(f"pki/{leaf}.key")}


def request_header() -> dict[str, str]:
    return {
        "client-ca-file": current("pki/client-ca.crt"),
        "requestheader-client-ca-file": current("pki/front-proxy-ca.crt"),
        "requestheader-allowed-names": FRONT_PROXY_USER,
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
    }


def emulation(spec: NodeSpec) -> dict[str, str]:
    return {"emulated-version": spec.config.emulated} if spec.config.emulated else {}


def controller(spec: NodeSpec, leaf: str) -> dict[str, object]:
    kubeconfig = current(f"{leaf}.kubeconfig")
    return {
        "kubeconfig": kubeconfig,
        "authentication-kubeconfig": kubeconfig,
        "authorization-kubeconfig": kubeconfig,
        # With its CAs on disk, a controller starts before any API server is up.
        "authentication-skip-lookup": "true",
        **request_header(),
        "bind-address": spec.metrics_ip,
        "profiling": "false",
        **emulation(spec),
    }
