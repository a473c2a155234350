"""containerd's images and containers, and the network of their pods."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..._core import layout
from ..._core.components import units
from . import commands, kernel, pod_network
from .systemd import Systemd

_CTR = ("ctr", "--address", layout.CONTAINERD_SOCKET, "--namespace", "k8s.io")
_PINNED = "io.cri-containerd.pinned"


class Containers:
    def images(self) -> set[str]:
        return self._listed()

    def _listed(self, *filters: str) -> set[str]:
        listed = commands.run(*_CTR, "images", "list", "--quiet", *filters).split()
        return {image for image in listed if not image.startswith("sha256:")}

    def import_archives(self, paths: Sequence[Path]) -> set[str]:
        """Returns every image that is then pinned."""
        before = self.images()
        for path in paths:
            commands.run(*_CTR, "images", "import", str(path), timeout=900)
        # Kubelet must not collect them: there may be no registry to pull them from again.
        for image in self.images() - before:
            commands.run(*_CTR, "images", "label", image, f"{_PINNED}=pinned")
        return self._listed(f'labels."{_PINNED}"==pinned')

    def prepare_kernel(self) -> None:
        kernel.prepare()

    def end_all(self) -> None:
        """Ends containerd, its shims and every container, and takes their network down."""
        containerd = units.service(units.CONTAINERD)
        # Shims outlive containerd in its control group, and systemd signals that only while the unit runs.
        Systemd().act("start", [containerd])
        for unit in ("kubepods.slice", containerd):
            commands.attempt("systemctl", "kill", "--signal=KILL", unit)
        Systemd().act("stop", [containerd, "kubepods.slice"])
        pod_network.tear_down()
