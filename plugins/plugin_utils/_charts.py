"""Reads keel_charts, keel_addon_values and their files. Values may be secret, so no plan holds them."""

from __future__ import annotations

import base64
import contextlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..module_utils._core import formats, limits, releases, values
from ..module_utils._core.addons import catalog, refusals
from ..module_utils._core.components import needs
from ..module_utils._core.errors import KeelError
from ..module_utils._core.inputs import addons, charts, variables
from ..module_utils._core.inputs.charts import Chart
from ..module_utils._core.model import settings
from ..module_utils._core.model.settings import ClusterSettings
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules.planning import Plan
from ..module_utils._host.remote import helm
from . import _artifacts, _variables
from ._run import Run

_NAME = f"{variables.PREFIX}charts"
_VALUES = f"{variables.PREFIX}addon_values"


def _paths(root: Path) -> list[Path]:
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise ValueError(
            f"is no file or directory on the controller, seen from {Path.cwd()}. Correct it, or give its repo."
        )
    if not (root / "Chart.yaml").is_file():
        raise ValueError("has no Chart.yaml. Name the chart's own directory, or its archive.")
    found = (Path(folder, name) for folder, _, names in os.walk(root, followlinks=True) for name in names)
    return [path for path in found if ".git" not in path.relative_to(root).parts and path.is_file()]


def _with_files(chart: Chart) -> Chart:
    if not chart.is_local or chart.state == "absent":
        return chart
    root = Path(chart.chart).expanduser()
    try:
        paths = _paths(root)
        if sum(path.stat().st_size for path in paths) > limits.MAX_SIZE:
            raise ValueError(f"is larger than {limits.MAX_SIZE >> 20} MiB. Name what `helm package` makes of it.")
        files = {str(path.relative_to(root)): base64.b64encode(path.read_bytes()).decode() for path in paths}
    except ValueError as error:
        raise KeelError(f"{_NAME}: {root} {error}") from None
    except OSError as error:
        raise KeelError(f"{_NAME}: {error.filename} cannot be read ({error.strerror}). Correct that.") from None
    return replace(chart, files=files)


def listed(raw: Mapping[str, Any]) -> list[Chart]:
    """Returns keel_charts with what adds to it, from evaluated variables."""
    lists = {name.removeprefix(variables.PREFIX): value for name, value in raw.items() if name.startswith(_NAME)}
    try:
        found = charts.joined({name: value for name, value in lists.items() if charts.is_list(name)})
    except ValueError as error:
        raise KeelError(str(error)) from None
    return [_with_files(chart) for chart in found]


def _addon_values(raw: Mapping[str, Any]) -> dict[str, dict[str, Any]] | None:
    try:
        return None if variables.is_unset(raw.get(_VALUES)) else addons.chart_values(raw[_VALUES])
    except ValueError as error:
        raise KeelError(f"{_VALUES} {error}") from None


def every(raw: Mapping[str, Any], kubernetes: str) -> tuple[list[Chart], list[str]]:
    """Returns the charts that evaluated variables install, and the images that rendering them does not show."""
    stated = variables.normalise({name: raw.get(variables.PREFIX + name) for name in addons.SETTINGS})
    choice = catalog.Choice(catalog.chosen(settings.overlay(ClusterSettings(), stated)), kubernetes)
    ours = {name: choice.chart(name, (_addon_values(raw) or {}).get(name, {})) for name in choice.names}
    images = [image for name, chart in ours.items() for image in catalog.unrendered_images(name, chart)]
    return [*ours.values(), *(chart for chart in listed(raw) if chart.state != "absent")], images


def volume_paths(run: Run, host: InventoryHost) -> list[str]:
    """Returns the directories that keel_addon_values gives the host for volumes. Values of any shape may come here."""
    raw = _variables.read(
        run.templar, run.variables_of(run.plan.secret_holders.get("addon_values", host.name)), [_VALUES]
    )[0]
    with contextlib.suppress(KeelError, LookupError, TypeError):
        paths = {each["node"]: each["paths"] for each in (_addon_values(raw) or {})[addons.STORAGE]["nodePathMap"]}
        return list(map(str, paths.get(host.membership.node.name, paths.get(catalog.OTHER_NODES, ()))))
    return []


def holders(plan: Plan) -> dict[str, str]:
    """Maps each secret variable about charts that is set to a host that has it."""
    return {name: host for name, host in plan.secret_holders.items() if charts.is_list(name) or name == "addon_values"}


def _evaluated(run: Run, plan: Plan) -> dict[str, Any]:
    found = {}
    for name, holder in holders(plan).items():
        raw, unread = _variables.read(run.templar, run.variables_of(holder), [variables.PREFIX + name])
        if unread:
            raise KeelError(unread[0])
        found.update(raw)
    return found


def default_helm(hosts: Sequence[InventoryHost], *, upgrades: bool) -> str:
    """A new default may be out of an air-gapped cluster's reach, so servers keep their Helm until an upgrade."""
    paths = (Path(path) for host in hosts for path in host.survey.installed.programs)
    installed = [path.parent.name[1:] for path in paths if str(path) == needs.helm(path.parent.name[1:]).path]
    return max([*installed, releases.HELM] if upgrades or not installed else installed, key=values.version_key)


def _addon_names(hosts: Sequence[InventoryHost], plan: Plan) -> tuple[str, ...]:
    known = next((host.membership.settings for host in hosts if host.name == plan.coordinator), ClusterSettings())
    return catalog.chosen(settings.overlay(known, plan.shared))


def examined(run: Run, plan: Plan, hosts: Sequence[InventoryHost], *, upgrades: bool) -> tuple[Plan, list[str]]:
    """Returns the plan, with Helm added if there are charts, and the charts' problems."""
    try:
        found, names = listed(_evaluated(run, plan)), _addon_names(hosts, plan)
    except KeelError as error:
        return plan, [str(error)]
    # It also takes Helm to remove an add-on.
    if found or names or any(host.membership.settings.addons for host in hosts):
        plan = replace(plan, shared={"helm_version": default_helm(hosts, upgrades=upgrades), **plan.shared})
    # An empty variable may be about to empty the list. The server looks again.
    return plan, list(refusals.clashes(names if "addons" in plan.shared else (), found))


def _archives(directory: str | None, wanted: Iterable[Chart]) -> dict[str, str]:
    names = {each.archive_name for each in wanted if each.archive_name and each.state != "absent"}
    paths = [_artifacts.root(directory) / "charts" / name for name in sorted(names)] if directory else []
    found = {}
    for path in filter(Path.is_file, paths):
        _artifacts.checksum(path)
        found[path.name] = _with_files(Chart(path.name, str(path))).files["."]
    return found


def options(run: Run) -> dict[str, str]:
    """Returns the options of `cluster_config`, as JSON text, which Ansible hides whole."""
    plan, names = run.plan, [variables.PREFIX + each for each in (*helm.SETTINGS, "artifacts_dir")]
    raw = _evaluated(run, plan)
    found, added = listed(raw), _addon_names(run.all, plan)
    stated = {name: plan.shared[name] for name in addons.SETTINGS if name in plan.shared}
    if not (found or added or "helm_version" in plan.shared):
        return {"addons": json.dumps({"stated": stated})}
    read = _variables.read(run.templar, run.variables_of(run.coordinator), names)[0]
    reach = {name.removeprefix(variables.PREFIX): value for name, value in read.items()}
    reach["helm_version"] = plan.shared.get("helm_version")
    directory = values.text(reach.pop("artifacts_dir", None) or "")
    # The server chooses an add-on's version by its record.
    pinned = (catalog.Choice(added, row.kubernetes).chart(name, {}) for row in releases.TABLE for name in added)
    theirs = _archives(directory, found)
    found = [
        replace(each, files={".": theirs[name]}) if (name := each.archive_name) in theirs else each for each in found
    ]
    return {
        "charts": json.dumps(formats.plain(found)),
        "addons": json.dumps(
            {"values": _addon_values(raw), "archives": _archives(directory, pinned), "stated": stated}
        ),
        "chart_settings": json.dumps(reach),
    }
