from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .. import layout, values
from ..components import flags as our_flags
from . import programs
from .carrier import Carrier
from .programs import Program

_CLIENTS = ("client-ca-file", "requestheader-client-ca-file")
_OF_APISERVER = (
    *_CLIENTS,
    *("advertise-address", "bind-address", "etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile"),
    *("tls-cert-file", "tls-private-key-file", "proxy-client-cert-file", "proxy-client-key-file"),
    *("kubelet-client-certificate", "kubelet-client-key", "kubelet-certificate-authority"),
    *("kubelet-preferred-address-types", "service-account-key-file", "service-account-signing-key-file"),
    *("service-cluster-ip-range", "encryption-provider-config", "encryption-provider-config-automatic-reload"),
    *("enable-bootstrap-token-auth", "audit-policy-file"),
)
_USUAL_OF_APISERVER = {
    "secure-port": [str(layout.API_PORT)],
    "allow-privileged": ["true"],
    "authorization-mode": ["Node,RBAC"],
    "enable-admission-plugins": ["NodeRestriction"],
    "requestheader-allowed-names": [our_flags.FRONT_PROXY_USER],
    "requestheader-extra-headers-prefix": ["X-Remote-Extra-"],
    "requestheader-group-headers": ["X-Remote-Group"],
    "requestheader-username-headers": ["X-Remote-User"],
}
_KUBECONFIGS = ("kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig")
_OF_CONTROLLER_MANAGER = (
    *_CLIENTS,
    *_KUBECONFIGS,
    *("cluster-name", "cluster-cidr", "service-cluster-ip-range", "root-ca-file", "service-account-private-key-file"),
    *("cluster-signing-cert-file", "cluster-signing-key-file"),
)
_USUAL_OF_CONTROLLERS = {
    "bind-address": [layout.LOOPBACK],
    "leader-elect": ["true"],
    "allocate-node-cidrs": ["true"],
    "use-service-account-credentials": ["true"],
    "controllers": ["*,bootstrapsigner,tokencleaner"],
    "secure-port": [str(layout.CONTROLLER_MANAGER_PORT), str(layout.SCHEDULER_PORT)],
}
_OF_ETCD = (
    *("name", "data-dir", "initial-cluster", "initial-cluster-state", "initial-cluster-token"),
    *("initial-advertise-peer-urls", "advertise-client-urls", "listen-client-urls", "listen-peer-urls"),
    *(f"{side}{name}" for side in ("", "peer-") for name in ("cert-file", "key-file", "trusted-ca-file")),
    *("client-cert-auth", "peer-client-cert-auth"),
)
_METRICS = f"http://{layout.LOOPBACK}:{layout.ETCD_METRICS_PORT}"
_USUAL_OF_ETCD = {"proxy": ["off"], "snapshot-count": ["10000"], "listen-metrics-urls": [_METRICS]}
_PLAIN: dict[str, Any] = {"identity": {}}


def providers(text: str, path: str) -> tuple[dict[str, Any], ...]:
    """Returns the encryption providers of Secrets, or raises ValueError."""
    if not path:
        return (_PLAIN,)
    rules = programs.document(text, path).get("resources") or []
    listed = [each for rule in rules for each in rule["providers"]]
    if any("kms" in each for each in listed):
        raise ValueError(
            f"{path} has a KMS provider, which cannot be carried over. Move the Secrets to secretbox first."
        )
    covered = [rule for rule in rules if any(set(each) != set(_PLAIN) for each in rule["providers"])]
    if others := sorted({name for rule in covered for name in rule["resources"]} - {"secrets"}):
        raise ValueError(
            f"{path} encrypts {', '.join(others)}, which cannot be carried over: kubekeel encrypts only Secrets. "
            "Store those in plain text first, and take them out of that file."
        )
    return tuple(next((rule["providers"] for rule in rules if "secrets" in rule["resources"]), [_PLAIN]))


def _encryption(carrier: Carrier, api: Program) -> str:
    """Describes the encryption, with a digest by which the servers' keys are compared."""
    path = api.file("encryption-provider-config")
    try:
        found = providers(carrier.read(path), path)
    except ValueError as error:
        carrier.problems.append(str(error))
        return "unknown"
    digest = hashlib.sha256(json.dumps(found, sort_keys=True).encode()).hexdigest()[:8]
    return "plain text" if found == (_PLAIN,) else f"{next(iter(found[0]))} ({digest})"


def _audit(carrier: Carrier, api: Program, carried: dict[str, list[str]]) -> None:
    policy = carrier.read(api.file("audit-policy-file"))
    carrier.variables.update(audit_log=bool(policy), audit_policy=policy)
    # Our limits would delete older logs, which theirs keep.
    for name in ("audit-log-maxage", "audit-log-maxbackup") if "audit-log-path" in carried else ():
        carried.setdefault(name, ["0"])


def _apiserver(carrier: Carrier, api: Program, domain: str) -> None:
    usual = {**_USUAL_OF_APISERVER, "service-account-issuer": [f"https://kubernetes.default.svc.{domain}"]}
    carried = carrier.flags("apiserver_args", api, _OF_APISERVER, usual)
    _audit(carrier, api, carried)
    if "etcd-servers-overrides" in carried:
        carrier.refuse(api, "keeps some objects in a second etcd", "Remove --etcd-servers-overrides first.")
    if any(carried.get("requestheader-allowed-names", ())):
        carried["requestheader-allowed-names"].append(our_flags.FRONT_PROXY_USER)
    if api.flag("bind-address", "::") not in ("::", "0.0.0.0"):
        carrier.notes.append(f"The API server binds to {api.flag('bind-address')}, and will listen on every address.")
    if api.flag("kubelet-preferred-address-types", "InternalIP").split(",")[0] != "InternalIP":
        carrier.notes.append("--kubelet-preferred-address-types is dropped: kubelets are reached at their InternalIP.")


def carry(carrier: Carrier, running: Mapping[str, Program], domain: str) -> dict[str, Any]:
    """Returns what the programs say of the cluster."""
    api, manager = running["apiserver"], running["controller-manager"]
    _apiserver(carrier, api, domain)
    carried = carrier.flags("controller_manager_args", manager, _OF_CONTROLLER_MANAGER, _USUAL_OF_CONTROLLERS)
    if "allocate-node-cidrs" not in manager.flags:
        carried["allocate-node-cidrs"] = ["false"]
    if any(name.startswith("cluster-signing-") and name.endswith("-file") for name in carried):
        carrier.refuse(manager, "has a CA for each signer", "Use --cluster-signing-cert-file first.")
    carrier.flags("scheduler_args", running["scheduler"], _KUBECONFIGS, _USUAL_OF_CONTROLLERS)
    for program in (api, manager, running["scheduler"]):
        if program.environment:
            carrier.notes.append(f"The environment in {program.source} is dropped: {', '.join(program.environment)}.")
    return {
        "cluster_name": manager.flag("cluster-name", "kubernetes").lower(),
        "pod_cidr": values.networks(manager.flag("cluster-cidr")),
        "service_cidr": values.networks(api.flag("service-cluster-ip-range", "10.0.0.0/24")),
        "encryption": _encryption(carrier, api),
    }


def with_environment(etcd: Program) -> Program:
    """etcd takes each flag from a variable too."""
    named = {name: value for name, value in etcd.environment.items() if name.startswith("ETCD_") and value}
    flags = {name.removeprefix("ETCD_").lower().replace("_", "-"): [value] for name, value in named.items()}
    return replace(etcd, flags={**flags, **etcd.flags})


def carry_etcd(carrier: Carrier, etcd: Program) -> str:
    """Returns the member's address."""
    carried = carrier.flags("etcd_args", etcd, _OF_ETCD, _USUAL_OF_ETCD)
    metrics = ",".join(carried.get("listen-metrics-urls", ()))
    if metrics and not {_METRICS, f"http://0.0.0.0:{layout.ETCD_METRICS_PORT}"} & set(metrics.split(",")):
        carried["listen-metrics-urls"] = [f"{metrics},{_METRICS}"]
    peer = etcd.flag("initial-advertise-peer-urls")
    ip, clients = values.host_of(peer.partition(",")[0]), etcd.flag("listen-client-urls").split(",")
    if not values.is_address(ip) or peer != layout.url(ip, layout.ETCD_PEER_PORT):
        way_out = "Give it https://ADDRESS:2380 first, there and with `etcdctl member update`."
        carrier.refuse(etcd, f"has the peer URL {peer or 'of a configuration file'}", way_out)
        return ""
    ways = [{layout.url(each, layout.ETCD_PORT) for each in (own, "0.0.0.0", "::")} for own in (layout.LOOPBACK, ip)]
    if not all(way.intersection(clients) for way in ways):
        way_out = f"Have it listen with TLS on port {layout.ETCD_PORT} of {layout.LOOPBACK} and {ip} first."
        carrier.refuse(etcd, f"takes clients at {', '.join(clients)}", way_out)
    return ip
