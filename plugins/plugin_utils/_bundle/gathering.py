"""Fetches what the bundle lacks: binaries, then charts, then images, since Helm and the charts tell which images."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils._core import awaited, values
from ...module_utils._core.components.needs import Binary, way_around
from ...module_utils._core.components.proxy import Proxy
from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.inputs.charts import Chart
from ...module_utils._host.remote import downloads
from ...module_utils._host.store import images
from .. import _artifacts, _secret_files
from . import archives, pods, rendering, skopeo
from .order import Image, Order, Source
from .shelf import Shelf

_GO_ON = "What was fetched is kept, and the next run goes on from there."
_REGISTRIES = "keel_registry_auth, keel_registry_cas, keel_registry_mirrors and keel_http_proxy"


def _mib(size: int) -> str:
    return f"{size >> 20:,} MiB"


class Gathering:
    def __init__(self, order: Order, *, check_mode: bool) -> None:
        self._order, self._check_mode = order, check_mode
        self._shelf = Shelf(_secret_files.path_of(order.destination))
        self.changes: list[str] = []
        self.warnings: list[str] = []
        self._problems: list[str] = []
        self._has_helm = True
        # A chart may render more, or render at all, only where an earlier one has defined an API.
        self._apis = set(pods.apis(order.manifests))

    def _relative(self, path: Path) -> str:
        return str(path.relative_to(self._shelf.root))

    def _fetching(self, path: Path, what: str = "") -> str:
        return f"fetch {what or self._relative(path)}{' again, since it is damaged' if path.exists() else ''}"

    def _download(self, paths: Mapping[Binary, Path], architecture: str, source: Source) -> None:
        changes, is_optional = list(map(self._fetching, paths.values())), next(iter(paths)).product == "crictl"
        if self._check_mode:
            self.changes += changes
            return
        with self._shelf.bench() as bench:
            written = {binary: bench / binary.name for binary in paths}
            try:
                downloads.download(written, architecture, source.get("mirror", ""), Proxy.of(source))
            except KeelError as error:
                if not (is_optional and isinstance(error, downloads.MissingError)):
                    way_out = f"Check the version, keel_mirror and keel_http_proxy.{way_around(paths)}"
                    raise KeelError(f"{error} {way_out} {_GO_ON}") from None
                self._shelf.note_absent(*paths.values())
                self.changes.append(f"note that the source has no crictl for {architecture}, which no node needs")
                return
            for binary, path in paths.items():
                self._shelf.keep(written[binary], path, 0o755)
        self.changes += changes

    def _binaries(self, architecture: str, sources: Mapping[Binary, Source]) -> None:
        paths = {binary: _artifacts.path_of(self._shelf.root, binary, architecture) for binary in sources}
        lacking = [each for each, path in paths.items() if not (self._shelf.holds(path) or self._shelf.is_absent(path))]
        self._has_helm &= not (self._check_mode and self._order.helm in lacking)
        for group in downloads.together(lacking, architecture):
            self._download({binary: paths[binary] for binary in group}, architecture, sources[group[0]])

    def _add_images(self, objects: Iterable[Any], owner: str) -> None:
        for use in dict.fromkeys(pods.uses(list(objects))):
            try:
                self._order.add_image(values.image(use.image), self._order.workers)
            except ValueError as error:
                self._problems.append(f"An image of {owner} {error}")
            if use.is_always_pulled:
                self.warnings.append(
                    f"{use.image} in {owner} is pulled at each start, so its pod cannot start without a registry. "
                    "Set imagePullPolicy: IfNotPresent, which is not the default for :latest or no tag."
                )

    def _chart(self, chart: Chart, helm: rendering.Renderer | None) -> None:
        path = None if chart.is_local else self._shelf.root / "charts" / chart.archive_name
        if path and not self._shelf.holds(path):
            change = self._fetching(path)
            if self._check_mode or not helm:
                self.changes.append(f"{change}, and the images that it names")
                return
            with self._shelf.bench() as bench:
                self._shelf.keep(shutil.copyfile(helm.fetch(chart, chart.version), bench / path.name), path)
            self.changes.append(change)
        if helm:
            found = helm.objects(chart, str(path or helm.fetch(chart, "")), self._order.versions.kubernetes, self._apis)
            self._apis.update(pods.apis(found))
            self._add_images(found, chart.label)
        else:
            self.changes.append(f"fetch the images of {chart.label}")

    def _charts(self) -> None:
        with rendering.session(self._order, self._shelf.root, has_own=self._has_helm) as helm:
            for chart in self._order.charts:
                try:
                    with awaited.during(f"reading the chart of {chart.label}"):
                        self._chart(chart, helm)
                except KeelError as error:
                    self._problems.append(
                        f"The chart of {chart.label} cannot be fetched or rendered: {error}. "
                        f"Check its version and values, and {_REGISTRIES}."
                    )

    def _pull(self, image: Image, architecture: str, path: Path) -> None:
        errors, lacks_architecture = [], False
        for source in image.sources[architecture]:
            for url in skopeo.places(image.name, source):
                with self._shelf.bench() as bench:
                    try:
                        if skopeo.pull(url, source, architecture, bench / "parts"):
                            archives.pack(bench / "parts", image.name, bench / path.name)
                            self._shelf.keep(bench / path.name, path)
                            return
                        lacks_architecture = True
                    except KeelError as error:
                        errors.append(f"{url}: {error}")
        if not lacks_architecture:
            raise KeelError("; ".join(dict.fromkeys(errors)))

    def _supplied(self, architecture: str) -> dict[str, Path]:
        """An archive of the operator's counts too, since some images are in no registry."""
        found: dict[str, Path] = {}
        for path in sorted(self._shelf.root.glob(f"images/{architecture}/[!.]*.tar")):
            with path.open("rb") as stream, contextlib.suppress(ValueError):
                found |= {name: path for name in images.names_of(stream) if name not in found}
        return found

    def _image(self, image: Image, supplied: Mapping[str, Mapping[str, Path]]) -> None:
        lacking: dict[str, Path] = {}
        for architecture in image.sources:
            path = self._shelf.root / "images" / architecture / archives.file_name(image.name)
            if self._shelf.holds(supplied[architecture].get(image.name, path)) or self._shelf.holds(path):
                continue
            if not self._shelf.is_absent(path):
                change = self._fetching(path, f"{image.name} for {architecture}")
                if not self._check_mode:
                    self._pull(image, architecture, path)
                if self._check_mode or self._shelf.holds(path):
                    self.changes.append(change)
                    continue
            lacking[architecture] = path
        if lacking:
            self._do_without(image, lacking)

    def _do_without(self, image: Image, lacking: Mapping[str, Path]) -> None:
        found = f"{image.name} is not made for {' or '.join(lacking)}"
        if image.is_vital or len(lacking) == len(image.sources):
            self._problems.append(f"{found}. Name another image, or correct keel_bundle_architectures.")
            return
        self.warnings.append(f"{found}. Keep its pods off those nodes, with a nodeSelector on kubernetes.io/arch.")
        for path in lacking.values():
            if not (self._check_mode or self._shelf.is_absent(path)):
                self._shelf.note_absent(path)

    def _images(self) -> None:
        supplied = {architecture: self._supplied(architecture) for architecture in self._order.binaries}
        for number, image in enumerate(self._order.images.values(), 1):
            try:
                with awaited.during(f"gathering image {number} of {len(self._order.images)}, {image.name}"):
                    self._image(image, supplied)
            except KeelError as error:
                self._problems.append(
                    f"{image.name} cannot be fetched: {error}. Check its name, {_REGISTRIES}, "
                    f"and the disk, which has {_mib(self._shelf.room())} free."
                )

    def _refuse(self) -> None:
        problems, origins = [], dict[str, tuple[str, str]]()
        for chart in (each for each in self._order.charts if not each.is_local):
            if not chart.archive_name:
                problems.append(
                    f"keel_charts gives {chart.label} no exact version, so `site` would have to ask its repository. "
                    "Set version to one, such as 1.2.3."
                )
            elif origins.setdefault(chart.archive_name, (chart.repo, chart.chart)) != (chart.repo, chart.chart):
                problems.append(
                    f"keel_charts has two sources for charts/{chart.archive_name}. "
                    f"Name the same one, or give {chart.label} a chart on the controller."
                )
        refuse_all(problems)
        self._shelf.refuse_foreign()
        skopeo.program()
        if self._order.charts:
            rendering.require_helm(self._order, self._shelf.root)

    def _gather(self) -> None:
        for architecture, sources in self._order.binaries.items():
            with awaited.during(f"gathering the binaries for {architecture}"):
                self._binaries(architecture, sources)
        if self._order.charts:
            self._charts()
        self._add_images(self._order.manifests, "keel_manifests")
        self._images()

    def run(self) -> None:
        try:
            self._refuse()
            with contextlib.nullcontext() if self._check_mode else self._shelf.opened():
                self._gather()
        except OSError as error:
            raise KeelError(
                f"The bundle in {self._shelf.root} cannot be written or read: {error}. Its disk has "
                f"{_mib(self._shelf.room())} free. Make room, or name another keel_bundle_dest. {_GO_ON}"
            ) from None
        if self._problems:
            raise KeelError(
                "\n- ".join([f"The bundle in {self._shelf.root} is not complete. {_GO_ON}", *self._problems])
            )

    def summary(self) -> list[str]:
        order, shelf = self._order, self._shelf
        what = (
            f"Kubernetes {order.versions.kubernetes} and etcd {order.versions.etcd} on {' and '.join(order.binaries)}"
        )
        if self._check_mode:
            return [f"The bundle in {shelf.root} is for {what}.", *(f"Would {each}." for each in self.changes)]
        own, unneeded = (", ".join(map(self._relative, each)) for each in (shelf.unverified(), shelf.unneeded()))
        return [
            f"The bundle in {shelf.root} is complete, for {what}.",
            f"Charts: {len(order.charts)}. Images: {len(order.images)}. Size: {_mib(shelf.size())}.",
            "Carry the whole directory into the air gap, and set keel_artifacts_dir to it there.",
            "It holds none of the distribution's packages, and no image that an operator in the cluster picks later.",
            *([f"These files of yours have no checksum, and were left as they are: {own}."] if own else []),
            *([f"This inventory does not need these. Keep them while a node may: {unneeded}."] if unneeded else []),
        ]
