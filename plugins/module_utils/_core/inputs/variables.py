"""The one way in for input: every variable, from an inventory, a module argument or join.yaml."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Mapping
from typing import Any

from .. import layout, values
from ..components import audit, extra_files, proxy, registries
from ..errors import refuse_all
from ..model import roles, settings, tokens
from ..model.record import ROTATED_BY_DEFAULT

PREFIX = "keel_"
_MAX_PEM = 1 << 20


def _at_least(lowest: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        found = values.version(value)
        if values.version_key(found) < values.version_key(lowest):
            raise ValueError(f"is {found}, which is too old. Use {lowest} or later.")
        return found

    return parse


def _lifetime(value: Any) -> int:
    seconds = values.duration(value)
    if seconds < 120:
        raise ValueError("is too short for certificates to be renewed in time. Use at least 2m.")
    return seconds


def _s3_url(value: Any) -> str:
    word = values.text(value).rstrip("/")
    if not re.fullmatch(r"s3://[A-Za-z0-9][-A-Za-z0-9._]+(/\S+)?", word):
        raise ValueError("must be s3://BUCKET or s3://BUCKET/FOLDER. Another server than AWS goes in keel_s3_endpoint.")
    return word


def _duration_or_never(value: Any) -> int:
    return 0 if values.text(value).lower() == "never" else values.duration(value)


def _rotation_part(value: Any) -> str:
    return values.one_of(*ROTATED_BY_DEFAULT)(values.text(value).replace("-", "_"))


def _pem(value: Any) -> str:
    if not isinstance(value, str) or "-----BEGIN" not in value:
        raise ValueError("holds no PEM block. Give the text itself, as with lookup('file', PATH), not a path.")
    if len(value) > _MAX_PEM:
        raise ValueError("is larger than 1 MiB. Give only the CA's key and its chain.")
    return str(value)


_TLS = ("tls-cert-file", "tls-private-key-file", "client-ca-file")

PARSERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(roles.GROUP_VARIABLES, values.text),
    "cluster_name": values.dns_name,
    "confirm": values.text,
    "token_dest": values.text,
    "join_url": values.list_of(values.server_url(layout.JOIN_PORT)),
    "node_name": values.node_name,
    "node_ip": values.address,
    "node_labels": values.labels,
    "node_taints": values.list_of(values.taint),
    "kubernetes_version": _at_least("1.33.0"),
    "etcd_version": _at_least("3.5.11"),
    "artifacts_dir": values.text,
    "mirror": values.web_url,
    "pause_image": values.image,
    "coredns_image": values.image,
    "pod_cidr": values.cidrs(8, 23),
    "service_cidr": values.cidrs(12, 27),
    "cluster_domain": values.dns_name,
    "cni": values.one_of("builtin", "none"),
    "kube_proxy": values.boolean,
    "api_endpoint": values.server_url(layout.API_PORT),
    "api_vip": values.address,
    "tls_sans": values.list_of(values.subject_name),
    "cert_lifetime": _lifetime,
    "etcd_args": values.flags(
        "name",
        "data-dir",
        "wal-dir",
        "config-file",
        "force-new-cluster",
        "initial-cluster",
        "initial-cluster-state",
        "initial-cluster-token",
        "initial-advertise-peer-urls",
        "advertise-client-urls",
        "listen-client-urls",
        "listen-peer-urls",
    ),
    "apiserver_args": values.flags(*_TLS, "secure-port", "etcd-servers", "encryption-provider-config"),
    "controller_manager_args": values.flags("kubeconfig", "secure-port"),
    "scheduler_args": values.flags("kubeconfig", "secure-port"),
    "kubelet_args": values.flags(*_TLS, "config", "kubeconfig", "hostname-override", "node-ip", "root-dir"),
    "kube_proxy_args": values.flags("config", "kubeconfig", "hostname-override"),
    "kubelet_config": values.mapping,
    "audit_log": values.boolean,
    "audit_policy": audit.policy,
    "registry_mirrors": registries.mirrors,
    "registry_cas": registries.authorities,
    "no_proxy": values.list_of(proxy.exception),
    "manifests": values.list_of(values.text),
    "kubeconfig": values.text,
    "nodes": values.list_of(values.text),
    "drain_timeout": values.duration,
    "join_token_action": values.one_of("create", "list", "revoke"),
    "join_token_dest": values.text,
    "join_token_id": values.text,
    "join_token_role": values.one_of("agent", "server"),
    "join_token_ttl": _duration_or_never,
    "rotation_id": values.text,
    "rotation_parts": values.list_of(_rotation_part),
    "rotation_until": values.one_of("stage", "trust", "sign", "retire"),
    "rotation_rollback": values.boolean,
    "rotation_skip": values.list_of(values.text),
    "snapshot": values.text,
    "snapshot_dest": values.text,
    "snapshot_interval": _duration_or_never,
    "snapshot_retention": values.count,
    "s3_url": _s3_url,
    "s3_endpoint": values.web_url,
    "s3_region": values.dns_name,
    "upgrade_batch": values.count,
}

# Settings of a node that may hold secrets. They reach modules together, in one `no_log` option.
PRIVATE_PARSERS: dict[str, Callable[[Any], Any]] = {
    "http_proxy": proxy.url,
    "registry_auth": registries.credentials,
    "extra_files": extra_files.parse,
}

# These reach modules only in `no_log` options, and are never part of a result.
SECRET_PARSERS: dict[str, Callable[[Any], Any]] = {
    **PRIVATE_PARSERS,
    "token": tokens.check,
    "new_token": tokens.check,
    "server_ca": _pem,
    "client_ca": _pem,
    "front_proxy_ca": _pem,
    "etcd_ca": _pem,
    "ca_passphrase": str,
    "s3_access_key": values.text,
    "s3_secret_key": values.text,
}

# Other installers' settings that could not be changed later, and so must not be passed over.
FOREIGN = {
    "kube_pods_subnet": "pod_cidr",
    "kube_service_addresses": "service_cidr",
    "kube_network_plugin": "cni",
    "dns_domain": "cluster_domain",
    "cluster_cidr": "pod_cidr",
    "service_cidr": "service_cidr",
    "CLUSTER_CIDR": "pod_cidr",
    "SERVICE_CIDR": "service_cidr",
    "CLUSTER_NETWORK": "cni",
    "CLUSTER_DNS_DOMAIN": "cluster_domain",
    "kube_pods_subnet_ipv6": "pod_cidr",
    "kube_service_addresses_ipv6": "service_cidr",
    "rke2_cni": "cni",
    "rke2_cluster_cidr": "pod_cidr",
    "rke2_service_cidr": "service_cidr",
}


def is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _parse(given: Mapping[str, Any], parsers: Mapping[str, Callable[[Any], Any]]) -> tuple[dict[str, Any], list[str]]:
    found, problems = {}, []
    for name, value in given.items():
        if name not in parsers and name in PRIVATE_PARSERS:
            problems.append(f"{name} may hold a secret. Give it in the option private_settings.")
        elif name not in parsers:
            near = difflib.get_close_matches(str(name), list(parsers), n=1, cutoff=0.5)
            way_out = f"Did you mean {PREFIX}{near[0]}?" if near else "See docs/variables.md."
            problems.append(f"{PREFIX}{name} is not a variable of kubekeel.cluster. {way_out}")
        # An empty token is more likely a failed look-up than a wish for a generated one.
        elif name == "token" or not is_unset(value):
            try:
                found[name] = parsers[name](value)
            except ValueError as error:
                problems.append(f"{PREFIX}{name} {error}")
    return found, problems


def normalise(given: Mapping[str, Any], *, private: bool = False) -> dict[str, Any]:
    """The settings `given`, by name without the prefix, in their one spelling. Unset ones are left out."""
    found, problems = _parse(given, {**PARSERS, **(PRIVATE_PARSERS if private else {})})
    refuse_all(problems)
    return found


def checked(given: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """As `normalise`, with the problems returned."""
    return _parse(given, PARSERS)


def _missing_files(found: Mapping[str, Any]) -> list[str]:
    every = settings.for_node(roles.ALL, found)
    return [
        f"A setting names {layout.current(extra_files.FOLDER)}/{name}, and keel_extra_files has no {name}. Add it."
        for name in every.files_named()
        if name not in every.extra_files
    ]


def _meant(name: str) -> str:
    """The variable of ours that `name` is, but for capitals or hyphens."""
    plain = name.lower().replace("-", "_")
    ours = plain.removeprefix(PREFIX)
    return ours if ours != plain and not name.startswith(PREFIX) and (ours in PARSERS or ours in SECRET_PARSERS) else ""


def is_read(name: str) -> bool:
    return name.startswith(PREFIX) or name in FOREIGN or name == "ip" or bool(_meant(name))


def from_host(variables: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The settings and problems in a host's variables. Secrets are checked, and left out."""
    given = {name[len(PREFIX) :]: value for name, value in variables.items() if name.startswith(PREFIX)}
    if is_unset(given.get("node_ip")) and not is_unset(variables.get("ip")):
        given["node_ip"] = variables["ip"]
    found, problems = _parse(given, {**PARSERS, **SECRET_PARSERS})
    problems += [
        f"{name} belongs to another installer and has no effect here. Set {PREFIX}{ours}, or remove {name}."
        for name, ours in FOREIGN.items()
        if not is_unset(variables.get(name)) and is_unset(given.get(ours))
    ]
    problems += [
        f"{name} has no effect: names are in lower case, with underscores. Rename it to {PREFIX}{_meant(name)}."
        for name in variables
        if _meant(name) and is_unset(given.get(_meant(name)))
    ]
    if "extra_files" in found or is_unset(given.get("extra_files")):
        problems += _missing_files(found)
    if "s3_url" in found and not {"s3_access_key", "s3_secret_key"} <= set(found):
        problems.append("keel_s3_url needs credentials. Set keel_s3_access_key and keel_s3_secret_key.")
    return {name: value for name, value in found.items() if name in PARSERS}, problems
