"""Installs the add-ons and the operator's charts, and removes the add-ons that have left the list."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._core.addons import catalog, objects, refusals
from ..._core.components import diffs
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.inputs import addons
from ..._core.inputs.addons import INGRESS, LOAD_BALANCER, STORAGE
from ..._core.inputs.charts import Chart
from ..._core.model import settings
from ..._core.model.record import Record
from ..._core.model.settings import ClusterSettings
from ..._core.outcome import Change
from ..._core.rules import undoing
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.helm import Session
from ..._host.remote.kube import Object, RejectedError
from ..._host.remote.kube_apply import Applier, UnknownKindError
from .. import fetching
from ..cluster import manifests, releases
from ..cluster.release_objects import ReleaseObjects
from ..executor import Action, Report, Step, Then, change
from . import ledger, rivals, trials
from .trials import Trials
from .wanted import Addons, Wanted

# A pod network that has just been installed gets this long to make a node Ready.
_NETWORK_SECONDS = 20
_UNSAVED = (
    "keel_addons or keel_load_balancer_addresses differs from the cluster's, and this run does not change that. "
    "Run site on all hosts."
)


def _names(nodes: Sequence[Object]) -> set[str]:
    return {node["metadata"]["name"] for node in nodes if kube.is_ready(node)}


class Installation:
    def __init__(self, host: Host, record: Record, applied: manifests.Objects, wanted: Wanted) -> None:
        self._host, self._record, self._objects, self._wanted = host, record, applied, wanted
        self._given = wanted.addons or Addons()
        self._noted: dict[str, ledger.Entry] = {}
        self._installed: dict[str, Chart] = {}

    def _nodes(self) -> list[Object]:
        return list(self._host.kube.items(kube.NODES))

    def _note(self, name: str, entry: ledger.Entry | None) -> Step:
        if entry != self._noted.get(name):
            self._noted = {key: each for key, each in {**self._noted, name: entry}.items() if each is not None}
            yield Action(functools.partial(ledger.write, self._host.kube, self._noted))

    def _values(self, name: str) -> dict[str, Any]:
        if self._given.values is not None:
            return self._given.values.get(name, {})
        return self._noted.get(name, ledger.Entry()).values

    def _chart(self, shared: ClusterSettings, name: str) -> Chart:
        not_default = [name] if rivals.has_other_default(self._host.kube, name) else []
        choice = catalog.Choice(catalog.chosen(shared), self._record.versions.kubernetes, not_default)
        chart = choice.chart(name, self._values(name))
        archive = self._given.archives.get(chart.archive_name)
        return replace(chart, files={".": archive}) if archive else chart

    def _check(self, helm: Session, name: str, chart: Chart, nodes: Sequence[Object]) -> None:
        if not (release := helm.metadata(chart)):
            rivals.check_absent(self._host, name, chart, nodes)
        else:
            rivals.check_takeover(
                name, chart, release, helm.values(chart), has_values=name in (self._given.values or {})
            )

    def _has_lost_objects(self, helm: Session, name: str, chart: Chart, nodes: Sequence[Object]) -> bool:
        """Helm's record does not tell that an object was deleted. Only a fault is worth the search."""
        with contextlib.suppress(KeelError):
            Trials(self._host, name, chart, _names(nodes)).look()
            return False
        revision = helm.deployed_revision(chart) if helm.metadata(chart) else 0
        return bool(revision) and ReleaseObjects(self._host, chart).lacks_any(helm.manifest(chart, revision))

    def _install(
        self, helm: Session, shared: ClusterSettings, name: str, chart: Chart, nodes: Sequence[Object]
    ) -> Step:
        earlier, theirs = self._noted.get(name), self._values(name)
        if self._given.values is None and theirs:
            kept = f"keel_addon_values is unset, so the add-on {name} keeps the values that it was given."
            yield Report(warnings=[f"{kept} To drop them, set it to {{}}."])
        yield from self._objects.apply(objects.before(name, chart))
        advice = f"Look at `kubectl -n {chart.namespace} get events`, and at keel_addon_values.{name}. Then run again."
        # Helm would wait in vain for a DaemonSet's pod on a node that is down.
        chart = replace(chart, wait=all(map(kube.is_ready, nodes)))
        again = earlier is not None and self._has_lost_objects(helm, name, chart, nodes)
        has_changed = yield from releases.bring(self._host, helm, chart, advice, again=again)
        proved = ledger.Entry(theirs, shared.load_balancer_addresses if name == LOAD_BALANCER else (), is_proved=True)
        yield from self._note(name, replace(proved, is_proved=earlier == proved and not has_changed))
        ours = objects.after(name, chart, shared.load_balancer_addresses)
        if name == LOAD_BALANCER and self._objects.replacing(ours[:1]):
            taken = (
                f"keel_manifests has the IPAddressPool {objects.POOL}, so keel_load_balancer_addresses has no effect."
            )
            yield Report(warnings=[f"{taken} Take that pool out of the manifests."])
        try:
            yield from self._objects.apply(ours)
        except RejectedError as error:
            raise KeelError(f"The add-on {name} is not set up: {error}. Correct that, and run again.") from None
        self._installed[name] = chart

    def _delete_release(self, helm: Session, name: str, chart: Chart) -> None:
        """Helm's uninstall would take claims, and definitions with every object of their kind."""
        api, release = self._host.kube, ReleaseObjects(self._host, chart)
        for document in (*objects.after(name, chart, ()), objects.before(name, chart)[-1]):
            with contextlib.suppress(UnknownKindError):
                if not self._objects.replacing([document]):
                    api.send("DELETE", Applier(api).path(document))
        if found := helm.metadata(chart):
            live = release.only_in(helm.manifest(chart, found["revision"]), [])
            doomed = [each for each in live if not undoing.holds_data(each) and not undoing.is_kept_by_policy(each)]
            for each in reversed(doomed):
                release.delete(each)
            release.wait_until_gone(doomed)
            releases.forget(self._host, chart, *helm.revisions(chart))

    def _remove(self, helm: Session, name: str) -> Step:
        chart = catalog.RELEASES[name]
        # A release that has moved to keel_charts is the operator's from now on.
        if all(each.label != chart.label for each in self._wanted.charts):
            yield change("remove", f"the add-on {name}", self._delete_release, helm, name, chart)
            if name == STORAGE:
                installed = catalog.Choice((), self._record.versions.kubernetes).chart(name, self._noted[name].values)
                paths = ", ".join(catalog.volume_paths(installed))
                yield Report(warnings=[f"The add-on storage is removed. Its volumes still work, and stay in {paths}."])
        yield from self._note(name, None)

    def _has_network(self, seconds: float) -> bool:
        def check() -> None:
            if not _names(self._nodes()):
                raise UnreachableError("no node is Ready")

        with contextlib.suppress(UnreachableError):
            self._host.clock.retry(check, UnreachableError, seconds, pause=1)
            return True
        return False

    def _addons(self, helm: Session, shared: ClusterSettings, names: Sequence[str]) -> Step:
        nodes, charts = self._nodes(), {name: self._chart(shared, name) for name in names}
        if LOAD_BALANCER in names:
            rivals.check_pool(self._host.kube, shared.load_balancer_addresses, nodes)
        for name in (each for each in names if each not in self._noted):
            self._check(helm, name, charts[name], nodes)
        for name in names:
            yield from self._install(helm, shared, name, charts[name], nodes)

    def _releases(self, shared: ClusterSettings, names: Sequence[str], helm: Session) -> Step:
        """The operator's charts may need the add-ons, which need the charts that make the pod network."""
        charts, is_held = list(self._wanted.charts), bool(names) and shared.cni != "builtin"
        while is_held and charts and not self._has_network(0):
            yield from releases.bring(self._host, helm, charts.pop(0))
            yield Action(lambda: self._has_network(_NETWORK_SECONDS))
        if is_held and (self._wanted.charts or self._wanted.has_manifests):
            yield from self._objects.offer_theirs()
            yield Action(lambda: self._has_network(trials.SECONDS))
        if is_held and not self._has_network(0):
            yield Report(warnings=["The add-ons wait for a pod network. Run site again once the nodes are Ready."])
        elif names:
            yield from self._addons(helm, shared, names)
        for name in reversed(addons.NAMES):
            if name in self._noted and name not in names:
                yield from self._remove(helm, name)
        for chart in charts:
            yield from releases.bring(self._host, helm, chart)

    def _run(self, shared: ClusterSettings) -> Step:
        host, wanted = self._host, self._wanted
        names = catalog.chosen(shared) if wanted.addons else ()
        refuse_all(list(refusals.clashes(names, wanted.charts)))
        if wanted.addons:
            self._noted = host.clock.retry(lambda: ledger.read(host.kube), UnreachableError, trials.SECONDS)
        if names or self._noted or wanted.charts:
            yield from self._objects.offer_theirs()
            step = functools.partial(self._releases, shared, names)
            yield from releases.with_helm(host, wanted.helm_settings, step, wanted.expected)

    def _save(self) -> None:
        def with_stated(record: Record) -> Record:
            stated = settings.overlay(record.settings, self._given.stated)
            return record if stated == record.settings else record.changed(settings=stated)

        with fetching.cluster(self._host) as (_, store, _view):
            store.update(with_stated)

    def run(self, *, saves: bool = False) -> Step:
        """A server's turn saves the list of add-ons. A run whose tags skip the nodes has none, and `saves` it here."""
        saved = self._record.settings
        stated = settings.overlay(saved, self._given.stated)
        if saves and stated != saved:
            yield Action(self._save, [Change("update", "the cluster's add-ons", *diffs.of_shared(saved, stated))])
            saved = stated
        yield Then(lambda: self._run(saved), lambda: self._run(stated))
        if stated != saved:
            yield Action(lambda: Report(warnings=[_UNSAVED]))

    def _try(self, name: str) -> None:
        chart = self._installed[name]

        def trial() -> Trials:
            return Trials(self._host, name, chart, _names(self._nodes()))

        try:
            self._host.clock.retry(lambda: trial().look(), KeelError, trials.SECONDS, pause=1)
            if not self._noted[name].is_proved:
                trial().prove()
        except KeelError as error:
            raise KeelError(
                f"The add-on {name} does not work: {error}. Look at `kubectl -n {chart.namespace} describe pods` "
                "and at their logs, correct the cause, and run site again."
            ) from None

    def _ingress_addresses(self) -> Report:
        chart = self._installed[INGRESS]
        service = self._host.kube.get(f"/api/v1/namespaces/{chart.namespace}/services/{chart.name}")
        return Report({"ingress_addresses": trials.given_addresses(service) if service else []})

    def wait(self) -> Step:
        """Comes after the manifests, which may hold policies."""
        for name in self._installed:
            yield Action(functools.partial(self._try, name))
            yield from self._note(name, replace(self._noted[name], is_proved=True))
        if INGRESS in self._installed:
            yield Action(self._ingress_addresses)
        if self._installed:
            yield Report({"addons": list(self._installed)})
