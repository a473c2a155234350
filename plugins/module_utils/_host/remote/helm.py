"""Runs Helm as the cluster's administrator. It keeps nothing on the host, and gets no secret as an argument."""

from __future__ import annotations

import base64
import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..._core import layout, values
from ..._core.components import registries
from ..._core.components.proxy import Proxy
from ..._core.errors import KeelError
from ..._core.inputs import charts
from ..._core.inputs.charts import Chart
from ..linux import commands
from . import kube

DIGEST_LABEL = "kubekeel.cluster/chart"
_SECONDS = 300
# These variables say how charts are reached.
SETTINGS = ("helm_version", "registry_auth", "registry_cas", "registry_mirrors", "http_proxy", "no_proxy")


def _objects(manifest: str) -> list[kube.Object]:
    from ..._core import documents

    try:
        return [each for each in values.unlisted(documents.load_all(manifest)) if values.is_object(each)]
    except ValueError as error:
        raise KeelError(f"what the chart renders {error}") from None


class Helm:
    @contextlib.contextmanager
    def session(self, program: str, settings: Mapping[str, Any]) -> Iterator[Session]:
        with tempfile.TemporaryDirectory(prefix="kubekeel-helm-") as home:
            yield Session(program, Path(home), settings)


class Session:
    def __init__(self, program: str, home: Path, settings: Mapping[str, Any]) -> None:
        self._program, self._home, self._settings = program, home, settings
        self._environment = {
            **Proxy.of(settings).environment(),
            **{f"HELM_{kind}_HOME": str(home) for kind in ("CACHE", "CONFIG", "DATA")},
            "HOME": str(home),
            "KUBECONFIG": layout.current("admin.kubeconfig"),
        }

    def _run(self, chart: Chart, *arguments: str, stdin: str = "") -> str:
        # Each hook and the wait have the whole timeout.
        seconds = _SECONDS + 6 * chart.timeout
        words = (self._program, f"--namespace={chart.namespace}", *arguments)
        done = commands.attempt(*words, stdin=stdin, timeout=seconds, env=self._environment)
        if done.returncode:
            # Helm's warnings come first.
            raise KeelError(commands.last_lines(charts.without_values(done.stderr, chart).split("Error: ", 1)[-1]))
        return done.stdout

    def _read(self, chart: Chart, *command: str) -> Any:
        return json.loads(self._run(chart, *command, chart.name, "--output=json"))

    def metadata(self, chart: Chart) -> dict[str, Any]:
        listed = json.loads(self._run(chart, "list", "--max=0", "--output=json"))
        return dict(self._read(chart, "get", "metadata")) if any(each["name"] == chart.name for each in listed) else {}

    def values(self, chart: Chart) -> dict[str, Any]:
        return self._read(chart, "get", "values") or {}

    def revisions(self, chart: Chart) -> list[int]:
        return sorted(int(each["revision"]) for each in self._read(chart, "history"))

    def deployed_revision(self, chart: Chart) -> int:
        """Returns 0 if there is none. A superseded revision need not have worked: a rollback that fails marks its
        predecessor so.
        """
        good = [each for each in self._read(chart, "history") if each["status"] == "deployed"]
        return max((int(each["revision"]) for each in good), default=0)

    def manifest(self, chart: Chart, revision: int) -> list[kube.Object]:
        """Leaves out hooks and what is in `crds/`."""
        return _objects(self._run(chart, "get", "manifest", chart.name, f"--revision={revision}"))

    def _pull(self, chart: Chart, url: str, version: str, folder: Path) -> None:
        parts, options = urlsplit(url), [f"--destination={folder}", f"--version={version}"]
        login = self._settings.get("registry_auth", {}).get(parts.netloc.lower(), {})
        authority = self._settings.get("registry_cas", {}).get(parts.netloc.lower(), "")
        (self._home / "ca.crt").write_text(authority)
        options += [f"--ca-file={self._home}/ca.crt"] if authority else []
        if (chart.repo or chart.chart).startswith("oci://"):
            (self._home / "logins.json").write_text(json.dumps({"auths": {parts.netloc: login} if login else {}}))
            options += [f"--registry-config={self._home}/logins.json", f"--plain-http={parts.scheme == 'http'}"]
            url = f"oci://{parts.netloc}{parts.path}"
        elif chart.repo:
            repository = {"name": "it", "url": url, **login, "caFile": f"{self._home}/ca.crt" if authority else ""}
            (self._home / "repositories.yaml").write_text(kube.as_yaml({"repositories": [repository]}))
            self._run(chart, "repo", "update")
            # Helm's own examples put the repository's alias before the name.
            url = f"it/{chart.chart.rpartition('/')[2]}"
        self._run(chart, "pull", url, *options)

    def fetch(self, chart: Chart, version: str) -> str:
        """Returns the chart's path."""
        folder = Path(tempfile.mkdtemp(dir=self._home))
        if chart.is_local:
            for name, content in chart.files.items():
                (folder / "chart" / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / "chart" / name).write_bytes(base64.b64decode(content))
            return str(folder / "chart") if chart.files else chart.chart
        urls, errors = [chart.repo or chart.chart], []
        if urls[0].startswith("oci://"):
            reference = "/".join(filter(None, (chart.repo, chart.chart)))
            urls = registries.places(reference, self._settings.get("registry_mirrors", {}))
        for url in urls:
            try:
                self._pull(chart, url, version, folder)
                return str(next(folder.iterdir()))
            except KeelError as error:
                errors.append(f"{url}: {error}")
        raise KeelError("; ".join(errors))

    def _changing(self, chart: Chart) -> tuple[str, ...]:
        wait = f"--wait={'watcher' if chart.wait else 'hookOnly'}"
        return f"--timeout={chart.timeout}s", wait, "--server-side=true", "--force-conflicts"

    def _upgrade(self, chart: Chart, path: str, *options: str) -> str:
        words = ("upgrade", chart.name, path, "--reset-values", "--values=-", *options, *self._changing(chart))
        return self._run(chart, *words, stdin=kube.as_yaml(chart.values))

    def next_manifest(self, chart: Chart, path: str) -> list[kube.Object]:
        return _objects(json.loads(self._upgrade(chart, path, "--dry-run=server", "--output=json")).get("manifest", ""))

    def install(self, chart: Chart, path: str, *, create_namespace: bool) -> None:
        """Also upgrades. Helm must not undo a failure, because it would delete what it has only adopted."""
        label = f"--labels={DIGEST_LABEL}={chart.digest}"
        self._upgrade(chart, path, "--install", f"--create-namespace={create_namespace}", label)

    def roll_back(self, chart: Chart, revision: int) -> None:
        self._run(chart, "rollback", chart.name, str(revision), *self._changing(chart))

    def uninstall(self, chart: Chart) -> None:
        self._run(chart, "uninstall", chart.name, f"--timeout={chart.timeout}s", "--wait")
