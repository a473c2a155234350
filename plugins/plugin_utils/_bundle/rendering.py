"""Runs Helm on the controller, with no cluster."""

from __future__ import annotations

import contextlib
import os
import platform
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from ansible import constants

from ...module_utils._core import documents
from ...module_utils._core.components import needs
from ...module_utils._core.errors import KeelError
from ...module_utils._core.inputs.charts import Chart
from ...module_utils._host.remote import helm, kube
from .. import _artifacts
from .order import Order


class Renderer(helm.Session):
    def _template(self, chart: Chart, *words: str) -> list[object]:
        text = self._run(chart, "template", chart.name, *words, "--values=-", stdin=kube.as_yaml(chart.values))
        try:
            return list(documents.load_all(text))
        except ValueError as error:
            raise KeelError(f"what the chart renders {error}") from None

    def objects(self, chart: Chart, path: str, kubernetes: str, apis: Collection[str]) -> list[object]:
        """Returns what an installation and an upgrade would make, with their hooks. `site` runs no chart's tests."""
        words = (
            path,
            f"--kube-version={kubernetes}",
            "--skip-tests",
            *(f"--api-versions={each}" for each in sorted(apis)),
        )
        found = self._template(chart, *words, "--include-crds")
        # Some charts refuse to render an upgrade unless they can look their passwords up in the cluster.
        with contextlib.suppress(KeelError):
            found += self._template(chart, *words, "--is-upgrade")
        return found


def _own_helm(order: Order, root: Path) -> Path | None:
    """Returns the place of the servers' Helm in the bundle, if that would run on this controller."""
    architecture = needs.ARCHITECTURES.get(platform.machine(), "") if platform.system() == "Linux" else ""
    is_ordered = order.helm in order.binaries.get(architecture, {})
    return _artifacts.path_of(root, order.helm, architecture) if is_ordered else None


def require_helm(order: Order, root: Path) -> None:
    if not (_own_helm(order, root) or shutil.which("helm")):
        raise KeelError.unchanged(
            "bundle needs helm on the controller, to fetch charts: the servers' Helm does not run here.",
            "Install Helm 4.",
        )


@contextlib.contextmanager
def session(order: Order, root: Path, *, has_own: bool) -> Iterator[Renderer | None]:
    """Yields None if there is no Helm to run yet. `has_own` says that the bundle's is whole."""
    own = _own_helm(order, root) if has_own else None
    with tempfile.TemporaryDirectory(dir=constants.DEFAULT_LOCAL_TMP) as home:
        # A disk that is made to be carried may run no program.
        program = shutil.copyfile(own, f"{home}/helm") if own else shutil.which("helm")
        if own:
            os.chmod(f"{home}/helm", 0o700)
        yield Renderer(str(program), Path(home), order.chart_source) if program else None
