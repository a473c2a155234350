"""Looks for what the cluster already has in an add-on's place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._core.addons import catalog, refusals
from ..._core.errors import KeelError, refuse_all
from ..._core.inputs import charts
from ..._core.inputs.addons import INGRESS, LOAD_BALANCER, METRICS, STORAGE
from ..._core.inputs.charts import Chart
from ..._core.prose import first_few
from ..._core.rules import undoing
from ..._host.host import Host
from ..._host.remote.helm import DIGEST_LABEL
from ..._host.remote.kube import Kube, Object

CLASSES = {STORAGE: "/apis/storage.k8s.io/v1/storageclasses", INGRESS: "/apis/networking.k8s.io/v1/ingressclasses"}
# The add-on decides these values by what else the cluster has.
_DECIDED = ("service.spec.type", "storageClass.defaultClass")


def node_addresses(node: Object) -> list[str]:
    return [each["address"] for each in node["status"].get("addresses", ()) if each["type"].endswith("IP")]


def has_other_default(api: Kube, name: str) -> bool:
    def is_default(found: Object) -> bool:
        marks = found["metadata"].get("annotations", {})
        return any(key.endswith("kubernetes.io/is-default-class") and marks[key] == "true" for key in marks)

    found = api.items(CLASSES[name]) if name in CLASSES else ()
    return any(is_default(each) and not undoing.belongs_to(catalog.RELEASES[name], each) for each in found)


def _landmark(name: str, chart: Chart) -> tuple[str, str]:
    """Returns the kind and path of an object that any installation of that part has."""
    return {
        STORAGE: ("StorageClass", f"{CLASSES[STORAGE]}/{catalog.setting(chart, 'storageClass.name')}"),
        INGRESS: ("IngressClass", f"{CLASSES[INGRESS]}/{catalog.setting(chart, 'ingressClass.name')}"),
        METRICS: ("APIService", "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io"),
        LOAD_BALANCER: (
            "CustomResourceDefinition",
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ipaddresspools.metallb.io",
        ),
    }[name]


def _refusal(name: str, found: str, way_out: str = "Or remove it, and run site again.") -> KeelError:
    return KeelError(
        f"The add-on {name} was not installed, because {found}. "
        f"To keep that, list the add-ons in keel_addons without {name}. {way_out}"
    )


def _used_ports(host: Host, chart: Chart, nodes: Sequence[Object]) -> Iterator[str]:
    """A host port would take a program's connections away without a word."""
    ports = filter(None, (catalog.setting(chart, f"ports.{each}.hostPort") for each in ("web", "websecure")))
    workers = [node for node in nodes if not any(each["effect"] == "NoSchedule" for each in _lasting_taints(node))]
    places = [(node, port) for port in ports for node in workers if node_addresses(node)]
    answers = host.clock.in_parallel(lambda at: host.network.is_open(node_addresses(at[0])[0], at[1]), places, 32)
    return (f"{node['metadata']['name']}:{port}" for (node, port), is_open in zip(places, answers) if is_open)


def _lasting_taints(node: Object) -> list[Object]:
    return [each for each in node["spec"].get("taints", ()) if not each["key"].startswith("node.kubernetes.io/")]


def check_absent(host: Host, name: str, chart: Chart, nodes: Sequence[Object]) -> None:
    kind, path = _landmark(name, chart)
    if (found := host.kube.get(path)) and not undoing.belongs_to(chart, found):
        raise _refusal(name, f"the cluster has its own, with the {kind} {found['metadata']['name']}")
    if name == INGRESS and (used := list(_used_ports(host, chart, nodes))):
        way_out = "Or stop it, or set other ports in keel_addon_values (docs/addons.md)."
        raise _refusal(name, f"something already answers at {first_few(used, 10)}", way_out)


def check_takeover(
    name: str, chart: Chart, release: Mapping[str, Any], installed: Mapping[str, Any], *, has_values: bool
) -> None:
    """A release from keel_charts becomes the add-on, unless values would be lost that nobody has thought of."""
    if DIGEST_LABEL not in (release.get("labels") or {}):
        raise _refusal(name, f"the cluster has its own, as {chart.label}")
    lost = [path for path in charts.lost(installed, chart.values) if path not in _DECIDED]
    if lost and not has_values:
        raise KeelError(
            f"The add-on {name} would take over {chart.label}, and change these of its values: {first_few(lost, 20)}. "
            f"Put those that you need in keel_addon_values.{name}, or set that to {{}}, and run site again."
        )


def check_pool(api: Kube, addresses: Sequence[str], nodes: Sequence[Object]) -> None:
    """The plan has not seen the nodes outside the inventory, or the ranges that were added for Services."""
    taken = {ip: f"an address of {node['metadata']['name']}" for node in nodes for ip in node_addresses(node)}
    for each in api.items("/apis/networking.k8s.io/v1/servicecidrs"):
        taken.update(dict.fromkeys(each["spec"]["cidrs"], f"the ServiceCIDR {each['metadata']['name']}"))
    refuse_all(list(refusals.overlaps(addresses, taken)))
