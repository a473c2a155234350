"""Refuses the flags and kubelet settings that would break what kubekeel depends on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import ips, layout, values

_ANY_ADDRESS = ("0.0.0.0", "::")
_OFF = ("false", "f", "0")


@dataclass(frozen=True)
class _Rule:
    # The check gets the flag's values in lower case, with lists split at their commas.
    allows: Callable[[Sequence[str]], bool]
    # The refusal continues a sentence that starts with the flag's name.
    refusal: str


def _only(*allowed: object) -> _Rule:
    words = [str(each).lower() for each in allowed]
    return _Rule(
        lambda given: set(given) <= set(words), f" to a value that kubekeel cannot use. Remove it, or use {allowed[0]}."
    )


def _including(*needed: str) -> _Rule:
    return _Rule(
        lambda given: {each.lower() for each in needed} <= set(given),
        f" without {' and '.join(needed)}, which kubekeel needs. Add that.",
    )


def _without(*barred: str) -> _Rule:
    return _Rule(
        lambda given: not {each.lower() for each in barred} & set(given),
        f" to take away what kubekeel needs. Leave out {', '.join(barred)}.",
    )


def _listening(port: int, scheme: str = "") -> _Rule:
    """The health checks ask on loopback."""
    ends = [f"{scheme}{host}:{port}" for host in (layout.LOOPBACK, "0.0.0.0", "[::]", "localhost")]
    return _Rule(lambda given: bool(set(ends) & set(given)), f" without {ends[0]} or {ends[1]}, where it is checked.")


def _bound_to(port: int) -> _Rule:
    hosts = (*_ANY_ADDRESS, layout.LOOPBACK)
    return _only(*(f"{ips.bracketed(host)}:{port}" for host in hosts), *hosts)


def _managed(*names: str) -> dict[str, _Rule]:
    return dict.fromkeys(names, _Rule(lambda _given: False, ", which kubekeel manages. Remove it."))


def _file(name: str) -> _Rule:
    return _only(layout.current(f"pki/{name}"))


_ON = _Rule(lambda given: not set(given) & set(_OFF), " to false, and kubekeel needs it. Remove it.")
_NO_ROTATION = _Rule(
    lambda given: set(given) <= set(_OFF), " although kubekeel renews kubelet's certificates itself. Remove it."
)
_ON_LOOPBACK = _only(layout.LOOPBACK, *_ANY_ADDRESS)
_TLS = _managed("tls-cert-file", "tls-private-key-file", "client-ca-file")

ETCD = {
    **_managed("name", "data-dir", "wal-dir", "config-file", "force-new-cluster", "proxy"),
    **_managed("initial-cluster", "initial-cluster-state", "initial-cluster-token", "discovery", "discovery-srv"),
    **_managed("initial-advertise-peer-urls", "advertise-client-urls", "listen-client-urls", "listen-peer-urls"),
    **_managed("listen-client-http-urls", "client-cert-allowed-hostname", "peer-cert-allowed-cn"),
    **_managed("peer-cert-allowed-hostname", "client-cert-file", "client-key-file", "peer-client-cert-file"),
    **dict.fromkeys(("cert-file", "peer-cert-file"), _file("etcd.crt")),
    **dict.fromkeys(("key-file", "peer-key-file"), _file("etcd.key")),
    **dict.fromkeys(("trusted-ca-file", "peer-trusted-ca-file"), _file("etcd-ca.crt")),
    "listen-metrics-urls": _listening(layout.ETCD_METRICS_PORT, "http://"),
    "enable-grpc-gateway": _ON,
}
APISERVER = {
    **_TLS,
    **_managed("secure-port", "etcd-servers", "encryption-provider-config", "service-account-signing-endpoint"),
    "bind-address": _only(*_ANY_ADDRESS),
    "authorization-mode": _including("Node", "RBAC"),
    "etcd-prefix": _only("/registry"),
    "etcd-cafile": _file("etcd-server-ca.crt"),
    "etcd-certfile": _file("etcd-client.crt"),
    "etcd-keyfile": _file("etcd-client.key"),
    "kubelet-client-certificate": _file("apiserver-kubelet-client.crt"),
    "kubelet-client-key": _file("apiserver-kubelet-client.key"),
    "service-account-key-file": _including(layout.current("pki/service-account.pub")),
    "service-account-signing-key-file": _file("service-account.key"),
    "disable-admission-plugins": _without("ServiceAccount"),
    "runtime-config": _without("api/all=false", "api/ga=false", "v1=false", "apps/v1=false"),
}
_CONTROLLER = {
    **_managed("kubeconfig", "secure-port", "master"),
    "bind-address": _ON_LOOPBACK,
    "authorization-always-allow-paths": _including("/healthz"),
}
SCHEDULER = _CONTROLLER
CONTROLLER_MANAGER = {
    **_CONTROLLER,
    **_managed("cluster-signing-cert-file", "cluster-signing-key-file"),
    "root-ca-file": _file("server-ca.crt"),
    "service-account-private-key-file": _file("service-account.key"),
    "controllers": _without("-serviceaccount", "-serviceaccount-token", "-root-ca-cert-publisher", "-deployment"),
}
KUBE_PROXY = {
    **_managed("config", "kubeconfig", "hostname-override", "master", "cleanup", "init-only"),
    "healthz-bind-address": _bound_to(layout.PROXY_HEALTH_PORT),
    "metrics-bind-address": _bound_to(layout.PROXY_METRICS_PORT),
}
_KUBELET = {
    ("port", "port"): _only(layout.KUBELET_PORT),
    ("healthz-port", "healthzPort"): _only(layout.KUBELET_HEALTH_PORT),
    ("healthz-bind-address", "healthzBindAddress"): _ON_LOOPBACK,
    ("address", "address"): _without(layout.LOOPBACK),
    ("enable-server", "enableServer"): _ON,
    ("register-node", "registerNode"): _ON,
    ("cgroup-driver", "cgroupDriver"): _only("systemd"),
    ("container-runtime-endpoint", "containerRuntimeEndpoint"): _only(f"unix://{layout.CONTAINERD_SOCKET}"),
    ("rotate-certificates", "rotateCertificates"): _NO_ROTATION,
    ("rotate-server-certificates", "serverTLSBootstrap"): _NO_ROTATION,
}
KUBELET = {
    **_TLS,
    **_managed("config", "kubeconfig", "bootstrap-kubeconfig", "hostname-override", "node-ip", "root-dir"),
    **{flag: rule for (flag, _), rule in _KUBELET.items()},
}
_KUBELET_CONFIG = {
    **{path: rule for (_, path), rule in _KUBELET.items()},
    "tlsCertFile": _file("kubelet-serving.crt"),
    "tlsPrivateKeyFile": _file("kubelet-serving.key"),
    "authentication.x509.clientCAFile": _file("client-ca.crt"),
}


def _check(shown: str, rule: _Rule | None, given: Sequence[Any]) -> None:
    if rule and not rule.allows([word.strip() for each in given for word in str(each).lower().split(",")]):
        raise ValueError(f"sets {shown}{rule.refusal}")


def flags(rules: Mapping[str, _Rule]) -> Callable[[Any], dict[str, list[str]]]:
    def parse(value: Any) -> dict[str, list[str]]:
        found = values.flags(value)
        for name, given in found.items():
            # Kubernetes reads an underscore in a flag's name as a hyphen.
            _check(f"--{name}", rules.get(name.replace("_", "-")), given)
        return found

    return parse


def _paths(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        yield from _paths(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


def kubelet_config(value: Any) -> dict[str, Any]:
    found = values.mapping(value)
    for path, given in _paths(found):
        _check(path, _KUBELET_CONFIG.get(path), [given])
    return found
