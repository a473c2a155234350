"""Works out from the inventory alone what a bundle must hold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core import image_names, releases
from ...module_utils._core.components import needs
from ...module_utils._core.components.needs import Binary
from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.inputs import scopes, table, variables
from ...module_utils._core.inputs.charts import Chart
from ...module_utils._core.model import roles
from ...module_utils._core.model.settings import RUNTIME, Versions
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import runtimes
from .. import _charts, _manifests, _variables
from .._run import Run

# These are a host's variables that say how downloads, registries and repositories are reached.
Source = dict[str, Any]
_SOURCE = ("mirror", "http_proxy", "no_proxy", "registry_mirrors", "registry_cas", "registry_auth")
_SHARED = ("kubernetes_version", "etcd_version", "helm_version", "coredns_image", "manifests")
_OWN = ("pause_image", "bundle_architectures", "bundle_images", "bundle_dest", *RUNTIME, *roles.GROUP_VARIABLES)
_CHARTS = ("charts", "addons", "addon_values", "load_balancer_addresses")
# The others may be look-ups, such as the token's, that work only inside the air gap.
_UNREAD = {variables.PREFIX + name for name in table.VARIABLES if name not in (*_SOURCE, *_SHARED, *_OWN, *_CHARTS)}


@dataclass(frozen=True)
class Image:
    name: str
    # Each architecture has the sources of its hosts.
    sources: dict[str, list[Source]] = field(default_factory=dict, repr=False)
    # No node works without such an image, whereas an application may be meant for some of the architectures.
    is_vital: bool = False


@dataclass(frozen=True)
class Order:
    destination: str
    versions: Versions
    helm: Binary
    charts: list[Chart]
    chart_source: Source = field(repr=False)
    manifests: list[dict[str, Any]] = field(repr=False)
    # The binaries go by their architecture.
    binaries: dict[str, dict[Binary, Source]] = field(default_factory=dict, repr=False)
    images: dict[str, Image] = field(default_factory=dict)
    # These are the architectures and sources of the hosts that run pods.
    workers: list[tuple[str, Source]] = field(default_factory=list, repr=False)

    def add_image(self, reference: str, workers: Sequence[tuple[str, Source]], *, is_vital: bool = False) -> None:
        name = image_names.in_full(reference)
        known = self.images.get(name, Image(name))
        self.images[name] = Image(name, known.sources, is_vital or known.is_vital)
        for architecture, source in workers:
            if source not in known.sources.setdefault(architecture, []):
                known.sources[architecture].append(source)


def _read(run: Run, source: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    names = [name for name in source if name != "ip" and variables.is_read(name) and name not in _UNREAD]
    return _variables.read(run.templar, source, names)


def _hosts(run: Run) -> Iterator[tuple[InventoryHost, dict[str, Any]]]:
    """Yields every host of the cluster, also one that --limit leaves out, with its variables as they were written."""
    (own, unread), groups = _read(run, run.variables), run.variables["groups"]
    refuse_all(unread)
    # Ansible shows no play's or role's variables among another host's.
    inventory = _read(run, run.variables_of(run.name))[0]
    of_play = {name: value for name, value in own.items() if inventory.get(name) != value}
    for name in groups["all"] or [run.name]:
        raw, unread = _read(run, run.variables_of(name))
        raw |= of_play
        given, problems = variables.from_host(raw)
        found = roles.from_groups(run.variables_of(name)["group_names"], groups, given)
        if node_roles := (found if roles.has_groups(groups, given) else roles.ALL):
            yield InventoryHost(name, node_roles, given, (*unread, *problems)), raw


def _source(raw: Mapping[str, Any]) -> Source:
    return variables.normalise({name: raw.get(variables.PREFIX + name) for name in _SOURCE}, private=True)


def _add_host(order: Order, host: InventoryHost, shared: Mapping[str, Any], source: Source) -> None:
    kubernetes = order.versions.kubernetes
    binaries = needs.binaries(host.roles, order.versions, {**shared, **runtimes.of(host, kubernetes)})
    binaries += [needs.crictl(order.versions)] if roles.runs_pods(host.roles) else []
    architectures = host.given.get("bundle_architectures") or variables.default("bundle_architectures")
    for architecture in architectures:
        for binary in binaries:
            order.binaries.setdefault(architecture, {}).setdefault(binary, source)
    if roles.runs_pods(host.roles):
        workers, release = [(each, source) for each in architectures], releases.of(kubernetes)
        order.workers.extend(each for each in workers if each not in order.workers)
        order.add_image(host.given.get("pause_image", release.pause_image), workers, is_vital=True)
        order.add_image(shared.get("coredns_image", release.coredns_image), workers, is_vital=True)


def read(run: Run) -> Order:
    found = sorted(_hosts(run), key=lambda each: (not roles.is_server(each[0].roles), each[0].name))
    hosts = [host for host, _ in found]
    shared, conflicts = scopes.agreed(hosts, [*_SHARED, "addons", "bundle_dest"])
    manifests, unread = _manifests.examine(shared.get("manifests", ()))
    problems = {problem: host.name for host in reversed(hosts) for problem in host.problems}
    refuse_all([*(f"{name}: {problem}" for problem, name in problems.items()), *conflicts.values(), *unread])
    if "bundle_dest" not in shared:
        raise KeelError.unchanged("keel_bundle_dest is not set.", "Name a directory on the controller in it.")
    versions = Versions.chosen(shared)
    stated = {name: value for _, raw in reversed(found) for name, value in raw.items() if not variables.is_unset(value)}
    charts, extra_images = _charts.every(stated, versions.kubernetes)
    # It also takes Helm to remove a release.
    shared = {"helm_version": releases.HELM, **shared} if charts or _charts.listed(stated) else shared
    helm = needs.helm(shared.get("helm_version", ""))
    order = Order(shared["bundle_dest"], versions, helm, charts, _source(found[0][1]), manifests)
    for host, raw in found:
        _add_host(order, host, shared, _source(raw))
    for image in dict.fromkeys(
        (*extra_images, *(each for host in hosts for each in host.given.get("bundle_images", ())))
    ):
        order.add_image(image, order.workers)
    return order
