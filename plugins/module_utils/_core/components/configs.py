"""The configuration files of a node's components."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from .. import layout, values
from ..layout import current
from ..model import roles
from ..model.record import ENCRYPTION, Record
from ..model.state import Peer
from . import hardening, registries, templates
from .node_spec import NodeSpec
from .proxy import Proxy

CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"


def as_json(document: Mapping[str, Any]) -> str:
    return json.dumps(document, indent=2, sort_keys=True) + "\n"


def kubeconfig(leaf: str) -> str:
    server = layout.url(layout.LOOPBACK, layout.API_BALANCER_PORT)
    user = {"client-certificate": current(f"pki/{leaf}.crt"), "client-key": current(f"pki/{leaf}.key")}
    return as_json(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": "local", "cluster": {"server": server, "certificate-authority": current("pki/server-ca.crt")}}
            ],
            "users": [{"name": leaf, "user": user}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": leaf}}],
            "current-context": "local",
        }
    )


def taints(node: Peer, given: tuple[str, ...]) -> list[dict[str, str]]:
    own = () if roles.WORKER in node.roles else (f"{CONTROL_PLANE_ROLE}:NoSchedule",)
    found = []
    for word in dict.fromkeys((*own, *given)):
        pair, _, effect = word.rpartition(":")
        key, _, value = pair.partition("=")
        found.append({"key": key, "effect": effect, **({"value": value} if value else {})})
    return found


def _merged(base: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in extra.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both else value
    return merged


def kubelet(plan: NodeSpec) -> str:
    shared, settings = plan.record.settings, plan.config.settings
    ours = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": True},
            "x509": {"clientCAFile": current("pki/client-ca.crt")},
        },
        "authorization": {"mode": "Webhook"},
        "tlsCertFile": current("pki/kubelet-serving.crt"),
        "tlsPrivateKeyFile": current("pki/kubelet-serving.key"),
        "cgroupDriver": "systemd",
        "containerRuntimeEndpoint": f"unix://{layout.CONTAINERD_SOCKET}",
        "clusterDNS": [shared.dns_ip],
        "clusterDomain": shared.cluster_domain,
        "resolvConf": plan.facts.resolv_conf,
        "failSwapOn": False,
        "readOnlyPort": 0,
        "podPidsLimit": 32768,
        "tlsCipherSuites": hardening.CIPHERS,
        "registerWithTaints": taints(plan.node, settings.node_taints),
    }
    return as_json(_merged(ours, settings.kubelet_config))


def encryption(record: Record) -> str:
    """The first key writes; all of them read."""
    ordered = dict.fromkeys((record.signer(ENCRYPTION), *record.trusted(ENCRYPTION)))
    provider = {"secretbox": {"keys": [{"name": key.id, "secret": key.secret} for key in ordered]}}
    return as_json(
        {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [{"resources": ["secrets"], "providers": [provider]}],
        }
    )


def containerd(plan: NodeSpec) -> str:
    settings = plan.config.settings
    return templates.render(
        templates.CONTAINERD,
        layout=layout,
        facts=plan.facts,
        pause_image=settings.pause_image,
        # Otherwise containerd's usual place is left to operators and add-ons.
        registries=current(registries.FOLDER)
        if settings.registry_mirrors or settings.registry_cas
        else "/etc/containerd/certs.d",
        logins=settings.registry_auth,
        quoted=registries.quoted,
    )


def proxy_environment(plan: NodeSpec) -> str:
    """For containerd. Network plugins inherit it, and some of them call the API."""
    settings, shared = plan.config.settings, plan.record.settings
    inside = (*shared.pod_cidr, *shared.service_cidr, "svc", shared.cluster_domain)
    direct = (*inside, plan.node.ip, shared.api_vip, values.host_of(shared.api_endpoint), *settings.no_proxy)
    return "".join(f"{name}='{value}'\n" for name, value in Proxy(settings.http_proxy, direct).environment().items())


def haproxy(plan: NodeSpec, etcd_client: str) -> str:
    """Its description is a digest of what it loads, so a running HAProxy tells whether it needs a reload."""
    directory = plan.directory.including(plan.node)
    text = templates.render(
        templates.HAPROXY,
        layout=layout,
        node=plan.node,
        api_servers=directory.control_plane,
        etcd_servers=[server for server in directory.etcd if server.name != plan.node.name],
        etcd_client=current("pki/etcd-client.pem"),
    )
    digest = hashlib.sha256((text + etcd_client).encode()).hexdigest()[:32]
    return text.replace("global\n", f"global\n  description {digest}\n", 1)


def haproxy_digest(text: str) -> str:
    return text.partition("description ")[2][:32]


def keepalived(plan: NodeSpec) -> dict[str, str]:
    vip = plan.record.settings.api_vip
    # Two virtual addresses in one /24 never share a router id.
    router_id = int(vip.rpartition(".")[2]) or 255
    context = {"layout": layout, "node": plan.node, "facts": plan.facts, "vip": vip, "router_id": router_id}
    return {
        "keepalived.conf": templates.render(templates.KEEPALIVED, **context),
        "api-ready.py": templates.render(templates.API_READY, **context),
    }
