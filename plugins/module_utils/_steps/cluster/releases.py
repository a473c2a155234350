from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..._core import awaited, layout, values
from ..._core.components import needs
from ..._core.errors import KeelError
from ..._core.inputs import charts, table
from ..._core.inputs.charts import Chart
from ..._core.outcome import Change
from ..._core.rules import undoing
from ..._host.host import Host
from ..._host.remote.helm import DIGEST_LABEL, Session
from ..._host.remote.kube import Object
from ..executor import Action, Report, Step, Then, change
from . import manifests
from .release_objects import Earlier, ReleaseObjects, uid

_ADVICE = (
    "Those before it in keel_charts are in place. Correct its entry, raise its timeout or, if it cannot be ready "
    "until later, give it wait: false. Then run again."
)


def forget(host: Host, chart: Chart, *revisions: int) -> None:
    """Only Helm's records go. The next installation takes the objects over, with whatever data they hold."""
    for each in revisions:
        host.kube.send(
            "DELETE", f"/api/v1/namespaces/{chart.namespace}/secrets/sh.helm.release.v1.{chart.name}.v{each}"
        )


def _names(objects: Sequence[Object]) -> str:
    return ", ".join(map(manifests.label, objects))


def _is_pending(release: Mapping[str, Any]) -> bool:
    return str(release.get("status")).startswith("pending")


@awaited.during("waiting for another run of Helm on this release to end")
def _end_interrupted(host: Host, helm: Session, chart: Chart) -> Report:
    """Helm refuses a release for good once it was killed while at work. It may also be at work now."""
    deadline = host.clock.monotonic() + chart.timeout
    while _is_pending(found := helm.metadata(chart)) and host.clock.monotonic() < deadline:
        host.clock.sleep(2)
    if not _is_pending(found):
        return Report()
    if not (good := helm.deployed_revision(chart)):
        forget(host, chart, found["revision"])
        return Report()
    objects = ReleaseObjects(host, chart)
    # Nothing tells any more which of these the killed Helm has made, and which it has adopted.
    added = objects.only_in(helm.manifest(chart, found["revision"]), helm.manifest(chart, good))
    with objects.held(added):
        helm.roll_back(chart, good)
    warning = f"An interrupted upgrade of {chart.label} had made or adopted {_names(added)}. Those were not deleted."
    return Report(warnings=[warning] if added else [])


@contextlib.contextmanager
def _explained(found: str, way_out: str) -> Iterator[None]:
    try:
        yield
    except KeelError as error:
        raise KeelError(f"{found}: {error}\n{way_out}") from None


def _undo(host: Host, helm: Session, chart: Chart, earlier: Earlier, failed: int) -> str:
    """Returns a sentence on what stands now. No delete hook runs, since one may clear away what was there before."""
    objects, good = ReleaseObjects(host, chart), helm.deployed_revision(chart)
    added = objects.only_in(helm.manifest(chart, failed), helm.manifest(chart, good) if good else [])
    made = [each for each in added if earlier.lacks(each) and undoing.may_delete(each)]
    kept = [each for each in added if each not in made]
    for each in reversed(made):
        objects.delete_without_claims(each)
    if good:
        with objects.held(kept):
            helm.roll_back(chart, good)
    else:
        forget(host, chart, failed)
    for each in kept:
        if uid(each) in earlier.objects:
            objects.put_back(earlier.objects[uid(each)])
    objects.wait_until_gone(made)
    done = "It was rolled back" if good else "The installation was undone"
    return f"{done}, and these stay: {_names(kept)}." if kept else f"{done}."


def _outcome(host: Host, helm: Session, chart: Chart, earlier: Earlier, last: int) -> str:
    try:
        found = helm.metadata(chart)
        if found.get("status") == "failed" and found["revision"] > last:
            return _undo(host, helm, chart, earlier, found["revision"])
    except KeelError as error:
        return f"Undoing that did not finish: {error}"
    return "Nothing was undone."


def _dropped(objects: ReleaseObjects, helm: Session, chart: Chart, path: str) -> list[Object]:
    """Lists what holds data and is not in the new revision. Helm would delete it before it knows the outcome."""
    good = helm.deployed_revision(chart)
    dropped = objects.only_in(helm.manifest(chart, good), helm.next_manifest(chart, path)) if good else []
    return [each for each in dropped if undoing.holds_data(each) and not undoing.is_kept_by_policy(each)]


def _install(host: Host, helm: Session, chart: Chart, version: str, last: int, advice: str) -> None:
    """`last` is the release's newest revision so far, or 0."""
    way_out = "Check its chart, repo and version, and keel_registry_auth, keel_registry_cas and keel_http_proxy."
    if chart.archive_name:
        way_out += f" Or put charts/{chart.archive_name} in keel_artifacts_dir."
    with _explained(f"The chart of {chart.label} cannot be fetched, so the release is unchanged", way_out):
        path = helm.fetch(chart, version)
    objects = ReleaseObjects(host, chart)
    with _explained(f"Helm did not install {chart.label}", advice):
        earlier, dropped = objects.survey(), _dropped(objects, helm, chart, path) if last else []
        # Helm "creates" a Namespace by applying a bare one, which takes away the labels that a chart has given it.
        is_new = host.kube.get(f"/api/v1/namespaces/{chart.namespace}") is None
        try:
            with objects.held(dropped):
                helm.install(chart, path, create_namespace=is_new)
        except KeelError as error:
            raise KeelError(f"{error}\n{_outcome(host, helm, chart, earlier, last)}") from None
    with _explained(f"The new revision of {chart.label} works, but not all that it drops is gone", "Delete that."):
        for each in dropped:
            objects.delete(each)


def _change(chart: Chart, release: Mapping[str, Any], installed: Mapping[str, Any]) -> Change:
    before = charts.outline(f"{release['chart']} {release['version']}", installed, installed) if release else ""
    after = charts.outline(f"{chart.chart} {chart.version}".rstrip(), chart.values, installed)
    return Change("upgrade" if release else "install", chart.label, before, after)


def bring(host: Host, helm: Session, chart: Chart, advice: str = _ADVICE, *, again: bool = False) -> Step:
    """Brings a release to its entry, and returns whether that installs the chart."""
    with _explained(f"Helm cannot read {chart.label}", "Run status, and then this again."):
        release = helm.metadata(chart)
    if chart.state == "absent":
        with _explained(f"Helm did not uninstall {chart.label}", "Correct what that names, and run again."):
            yield from [change("uninstall", chart.label, helm.uninstall, chart)] if release else []
        return False
    if release.get("status") == "uninstalling":
        # The release is wanted, so what an interrupted uninstall has not deleted yet stays.
        yield change("recover", chart.label, forget, host, chart, *helm.revisions(chart))
        release = {}
    if _is_pending(release):
        with _explained(f"Helm did not roll back {chart.label}", "Correct what that names, and run again."):
            yield change("recover", chart.label, _end_interrupted, host, helm, chart)
        release = helm.metadata(chart)
    installed = helm.values(chart) if release else {}
    is_same_chart = (release.get("labels") or {}).get(DIGEST_LABEL) == chart.digest
    is_same_chart = is_same_chart and chart.has_version(release["version"])
    if is_same_chart and release["status"] == "deployed" and charts.are_same(installed, chart.values) and not again:
        return False
    version = release["version"] if is_same_chart else chart.version
    install = functools.partial(_install, host, helm, chart, version, release.get("revision", 0), advice)
    yield Action(install, [_change(chart, release, installed)])
    return True


def expected(wanted: Sequence[Chart]) -> Step:
    yield from (_change(chart, {}, {}) for chart in wanted if chart.state != "absent")


def with_helm(
    host: Host, settings: Mapping[str, Any], step: Callable[[Session], Step], instead: Callable[[], Step]
) -> Step:
    """Check mode plans `instead` on a server that has yet to get Helm."""
    installed = (path.parent.name[1:] for path in host.disk.glob(layout.PROGRAMS, "helm/v*/helm"))
    newest = max(installed, key=values.version_key, default=table.default("helm_version"))
    program = needs.helm(settings.get("helm_version", newest)).path

    def refuse() -> Step:
        raise KeelError(f"Charts and add-ons need {program}, which this server lacks. Run site without --limit.")

    if host.disk.exists(program):
        with host.helm.session(program, settings) as helm:
            yield from step(helm)
    else:
        yield Then(refuse, instead)
