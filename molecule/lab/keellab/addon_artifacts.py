"""The lab's artifacts with the charts and images that `keel_addons` needs, under the names that the collection pins."""

import json
import os
import shutil
from pathlib import Path

from . import artifacts, containers, controller, sources
from .cache import cached
from .layout import CHECKOUT, STATE
from .system import LabError, call, write

_TRAEFIK = "3.7.1"
_CHART = CHECKOUT / "molecule/lab/charts/traefik"
_PINS = CHECKOUT / "plugins/module_utils/_core/releases.json"
# The lab's busybox stands in for the image of examples/hello.yaml.
_BUSYBOX_IMAGE = "docker.io/library/busybox:1.37.0"


def _ingress_alone() -> Path:
    """Traefik is the one add-on whose program the lab can fetch. Its chart here is a small one of our own."""
    traefik, debian = sources.traefik(_TRAEFIK), sources.debian_tools()
    helm = sources.helm(artifacts.HELM_VERSION)
    versions = sorted({row["addons"]["ingress"] for row in json.loads(_PINS.read_text())["rows"]})

    def build(target: Path) -> None:
        for version in versions:
            stamps = (f"--version={version}", f"--app-version=v{_TRAEFIK}")
            call(helm / "helm", "package", _CHART, *stamps, "--destination", target / "charts")
        images = target / "images" / sources.ARCH
        images.mkdir(parents=True)
        # curl brings the C library along.
        files = {**containers.curl_files(debian), "traefik": (traefik / "traefik").read_bytes()}
        containers.write_archive(
            images / "traefik.tar", f"docker.io/library/traefik:v{_TRAEFIK}", files, {"Entrypoint": ["/traefik"]}
        )
        containers.write_archive(
            images / "hello.tar", _BUSYBOX_IMAGE, containers.busybox_files(debian), {"Cmd": ["sh"]}
        )

    recipe = [path.read_text() for path in (Path(__file__), *sorted(_CHART.rglob("*.yaml")))]
    return cached("ingress", (traefik, debian, versions, recipe), build)


def _given(name: str) -> Path:
    directory = Path(name).resolve()
    for pattern in ("charts/*.tgz", f"images/{sources.ARCH}/*.tar"):
        if not any(directory.glob(pattern)):
            raise LabError(f"KUBEKEEL_LAB_ADDONS names {directory}, which has no {pattern}. Correct it, or unset it.")
    return directory


def _link(source: str, target: str) -> None:
    Path(target).unlink(missing_ok=True)
    Path(target).symlink_to(source)


def vars_file() -> Path:
    name = os.environ.get("KUBEKEEL_LAB_ADDONS")
    added = _given(name) if name else _ingress_alone()
    merged = STATE / "addon-artifacts"
    shutil.rmtree(merged, ignore_errors=True)
    for directory in (controller.artifacts_directory(), added):
        shutil.copytree(directory, merged, copy_function=_link, dirs_exist_ok=True)
    path = STATE / "addon-vars.json"
    write(path, json.dumps({"keel_artifacts_dir": str(merged), "keel_helm_version": artifacts.HELM_VERSION}) + "\n")
    return path
