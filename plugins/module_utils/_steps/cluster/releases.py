"""Bring Helm's releases in step with keel_charts, in their order."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._core.components import needs
from ..._core.errors import KeelError
from ..._core.inputs import charts, table
from ..._core.inputs.charts import Chart
from ..._core.outcome import Change
from ..._host.host import Host
from ..._host.remote.helm import DIGEST_LABEL, Session
from ..executor import Action, Step, Then, change


def _secret(chart: Chart, release: Mapping[str, Any]) -> str:
    return f"/api/v1/namespaces/{chart.namespace}/secrets/sh.helm.release.v1.{chart.name}.v{release['revision']}"


def _is_pending(release: Mapping[str, Any]) -> bool:
    return str(release.get("status")).startswith("pending")


def _end_interrupted(host: Host, helm: Session, chart: Chart) -> None:
    """Helm refuses a release for good once it was killed while at work. It may also be at work now."""
    deadline = host.clock.monotonic() + chart.timeout
    while _is_pending(found := helm.metadata(chart)) and host.clock.monotonic() < deadline:
        host.clock.sleep(2)
    if not _is_pending(found):
        return
    if revision := helm.last_good_revision(chart):
        helm.roll_back(chart, revision)
    else:
        # Only Helm's record goes. The next installation takes the objects over, with whatever data they hold.
        host.kube.send("DELETE", _secret(chart, found))


@contextlib.contextmanager
def _explained(found: str, way_out: str) -> Iterator[None]:
    try:
        yield
    except KeelError as error:
        raise KeelError(f"{found}: {error}\n{way_out}") from None


def _install(helm: Session, chart: Chart, version: str) -> None:
    way_out = "Check its chart, repo and version, and keel_registry_auth, keel_registry_cas and keel_http_proxy."
    with _explained(f"The chart of {chart.label} cannot be fetched, so the release is unchanged", way_out):
        path = helm.fetch(chart, version)
    way_out = "Those before it in keel_charts are in place. Correct its entry, or raise its timeout, and run again."
    with _explained(f"Helm did not install {chart.label}", way_out):
        helm.install(chart, path)


def _change(chart: Chart, release: Mapping[str, Any], installed: Mapping[str, Any]) -> Change:
    before = charts.outline(f"{release['chart']} {release['version']}", installed, installed) if release else ""
    after = charts.outline(f"{chart.chart} {chart.version}".rstrip(), chart.values, installed)
    return Change("upgrade" if release else "install", chart.label, before, after)


def _release(host: Host, helm: Session, chart: Chart) -> Step:
    with _explained(f"Helm cannot read {chart.label}", "Run status, and then this again."):
        release = helm.metadata(chart)
    if release and (chart.state == "absent" or release["status"] == "uninstalling"):
        with _explained(f"Helm did not uninstall {chart.label}", "Correct what that names, and run again."):
            yield change("uninstall", chart.label, helm.uninstall, chart)
        release = {}
    if chart.state == "absent":
        return
    if _is_pending(release):
        with _explained(f"Helm did not roll back {chart.label}", "Correct what that names, and run again."):
            yield change("recover", chart.label, _end_interrupted, host, helm, chart)
        release = helm.metadata(chart)
    installed = helm.values(chart) if release else {}
    is_same_chart = (release.get("labels") or {}).get(DIGEST_LABEL) == chart.digest
    is_same_chart = is_same_chart and chart.has_version(release["version"])
    if not (is_same_chart and release["status"] == "deployed" and charts.are_same(installed, chart.values)):
        version = release["version"] if is_same_chart else chart.version
        yield Action(functools.partial(_install, helm, chart, version), [_change(chart, release, installed)])


def expected(wanted: Sequence[Chart]) -> Step:
    """Where Helm cannot be asked yet."""
    yield from (_change(chart, {}, {}) for chart in wanted if chart.state != "absent")


def run(host: Host, wanted: Sequence[Chart], settings: Mapping[str, Any]) -> Step:
    program = needs.helm(settings.get("helm_version", table.default("helm_version"))).path

    def refuse() -> Step:
        raise KeelError(f"keel_charts needs {program}, which this server lacks. Run site without --limit.")

    if host.disk.exists(program):
        with host.helm.session(program, settings) as helm:
            for chart in wanted:
                yield from _release(host, helm, chart)
    elif wanted:
        yield Then(refuse, lambda: expected(wanted))
