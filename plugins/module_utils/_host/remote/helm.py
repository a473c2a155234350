"""Runs Helm as the cluster's administrator. It keeps nothing on the host, and gets no secret as an argument."""

from __future__ import annotations

import base64
import contextlib
import json
import ssl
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
# keel_registry_auth keeps Docker Hub's login under the first of its names, and Helm looks for it under Docker's key.
_HUB, _HUB_KEY = ("registry-1.docker.io", "docker.io", "index.docker.io"), "https://index.docker.io/v1/"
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

    def _run(self, chart: Chart, *arguments: str, stdin: str = "", explains_on_stdout: bool = False) -> str:
        # Each hook and the wait have the whole timeout.
        seconds = _SECONDS + 6 * chart.timeout
        words = (self._program, f"--namespace={chart.namespace}", *arguments)
        done = commands.attempt(*words, stdin=stdin, timeout=seconds, env=self._environment)
        if done.returncode:
            # Helm's warnings come first.
            said = charts.without_values(done.stderr, chart).split("Error: ", 1)[-1]
            raise KeelError(commands.last_lines(said + (done.stdout.partition("\n")[2] if explains_on_stdout else "")))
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

    def _trust(self, host: str) -> str:
        """Returns a file of CAs, or nothing. Helm trusts no others beside it, and a download may be redirected."""
        if not (authority := self._settings.get("registry_cas", {}).get(host, "")):
            return ""
        public = ssl.create_default_context().get_ca_certs(binary_form=True)
        (self._home / "ca.crt").write_text("".join([*map(ssl.DER_cert_to_PEM_cert, public), authority]))
        return str(self._home / "ca.crt")

    def _pull(self, chart: Chart, url: str, version: str, folder: Path) -> None:
        parts, options = urlsplit(url), [f"--destination={folder}", f"--version={version}"]
        host, is_hub = parts.netloc.lower(), parts.netloc.lower() in _HUB
        login = self._settings.get("registry_auth", {}).get(_HUB[0] if is_hub else host, {})
        authorities = self._trust(host)
        options += [f"--ca-file={authorities}"] if authorities else []
        repository = {"name": "it", "url": url, **login, "caFile": authorities}
        (self._home / "repositories.yaml").write_text(kube.as_yaml({"repositories": [repository]}))
        if (chart.repo or chart.chart).startswith("oci://"):
            logins = dict.fromkeys([parts.netloc, *([_HUB_KEY] if is_hub else [])], login) if login else {}
            (self._home / "logins.json").write_text(json.dumps({"auths": logins}))
            options += [f"--registry-config={self._home}/logins.json", f"--plain-http={parts.scheme == 'http'}"]
            url = f"oci://{parts.netloc}{parts.path}"
        elif chart.repo:
            # Helm writes the reason for a failure here to its standard output.
            self._run(chart, "repo", "update", explains_on_stdout=True)
            # Helm's own examples put the repository's alias before the name.
            url = f"it/{chart.chart.rpartition('/')[2]}"
        else:
            # Helm sends a login to an archive's URL only if a repository's index lists it.
            index = {"apiVersion": "v1", "entries": {"it": [{"name": "it", "version": "0.0.0", "urls": [url]}]}}
            (self._home / "repository").mkdir(exist_ok=True)
            (self._home / "repository/it-index.yaml").write_text(json.dumps(index))
        self._run(chart, "pull", url, *options)

    def fetch(self, chart: Chart, version: str) -> str:
        """Returns the chart's path."""
        folder = Path(tempfile.mkdtemp(dir=self._home))
        if chart.is_local or chart.files:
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
