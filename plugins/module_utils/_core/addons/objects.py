"""Gives the objects that an add-on needs beside its chart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import layout
from ..inputs.addons import INGRESS, LOAD_BALANCER, METRICS, STORAGE
from ..inputs.charts import Chart
from . import catalog

Object = dict[str, Any]

TRIAL = "kubekeel-trial"
# No resolver answers for this name.
TRIAL_HOST, TRIAL_PATH = f"{TRIAL}.invalid", "/ping"
POOL = "default"
_NETWORKING, _METALLB = "networking.k8s.io/v1", "metallb.io/v1beta1"


def document(version: str, kind: str, name: str, namespace: str, **content: Any) -> Object:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **content}


def _ports(*ports: int | str) -> list[Object]:
    return [{"ports": [{"protocol": "TCP", "port": port} for port in ports]}]


def _policy(name: str, chart: Chart) -> Object:
    """Policies add up, so this one keeps the add-on working beside one that denies everything."""
    # Some networks judge a connection to the API by its Service's port.
    api = (443, layout.API_PORT)
    rules: dict[str, Object] = {
        STORAGE: {"ingress": [{}], "egress": _ports(*api)},
        METRICS: {"ingress": _ports("https"), "egress": _ports(*api, layout.KUBELET_PORT)},
        LOAD_BALANCER: {"ingress": [{}], "egress": _ports(*api)},
        INGRESS: {"ingress": [{}], "egress": [{}]},
    }
    spec = {"podSelector": {"matchLabels": catalog.selector(name)}, "policyTypes": ["Ingress", "Egress"], **rules[name]}
    return document(_NETWORKING, "NetworkPolicy", f"kubekeel-{chart.name}", chart.namespace, spec=spec)


def before(name: str, chart: Chart) -> list[Object]:
    """Pod Security's lower levels forbid host ports, the host's network and its directories."""
    labels = {f"pod-security.kubernetes.io/{mode}": "privileged" for mode in ("enforce", "audit", "warn")}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": chart.namespace, "labels": labels}}
    return [*([] if name == METRICS else [namespace]), _policy(name, chart)]


def serves_ingresses(chart: Chart) -> bool:
    """The operator's values may keep Traefik from seeing the trial's Ingress."""
    parts = ("providers.kubernetesIngress", "ingressClass")
    is_choosy = catalog.setting(chart, "providers.kubernetesIngress.labelSelector")
    return all(catalog.setting(chart, f"{part}.enabled", default=True) for part in parts) and not is_choosy


def _route(chart: Chart) -> list[Object]:
    """Leads one path of one name to Traefik's own health check, so that a trial needs no pod and writes nothing."""
    port = catalog.setting(chart, "deployment.healthchecksPort", "traefik")
    service = {"selector": catalog.selector(INGRESS), "ports": [{"protocol": "TCP", "port": 80, "targetPort": port}]}
    path = {"path": TRIAL_PATH, "pathType": "Exact", "backend": {"service": {"name": TRIAL, "port": {"number": 80}}}}
    route = {
        "ingressClassName": catalog.setting(chart, "ingressClass.name"),
        "rules": [{"host": TRIAL_HOST, "http": {"paths": [path]}}],
    }
    ingress = document(_NETWORKING, "Ingress", TRIAL, chart.namespace, spec=route)
    ingress["metadata"]["annotations"] = {"traefik.ingress.kubernetes.io/router.entrypoints": "web"}
    return [document("v1", "Service", TRIAL, chart.namespace, spec=service), ingress]


def after(name: str, chart: Chart, addresses: Sequence[str]) -> list[Object]:
    if name == LOAD_BALANCER:
        # A network's last address is often the broadcast address.
        pool = {"addresses": list(addresses), "avoidBuggyIPs": True}
        return [
            document(_METALLB, "IPAddressPool", POOL, chart.namespace, spec=pool),
            document(_METALLB, "L2Advertisement", POOL, chart.namespace),
        ]
    return _route(chart) if name == INGRESS and serves_ingresses(chart) else []
