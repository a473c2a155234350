"""What containerd stores, for a node that leaves a containerd in which others keep things too."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core import layout
from ..._core.components import units
from ..._core.rules.leftovers import Contents, Image
from . import commands, layers, pod_network, runtime
from .disk import Disk
from .systemd import Systemd

_NAMESPACE = "k8s.io"
_OF_A_POD, _PINNED = 'labels."io.cri-containerd.kind"', 'labels."io.cri-containerd.pinned"==pinned'
_PULLED = "containerd.io/distribution.source."
_SECONDS = 600


def _ctr(*arguments: str) -> tuple[str, ...]:
    return runtime.ctr(Disk()), "--address", layout.CONTAINERD_SOCKET, "--namespace", _NAMESPACE, *arguments


def _names(kind: str, *filters: str) -> list[str]:
    return commands.run(*_ctr(kind, "list", "--quiet", *filters)).split()


def _rows(kind: str, *filters: str) -> list[list[str]]:
    return [line.split() for line in commands.run(*_ctr(kind, "list", *filters), timeout=_SECONDS).splitlines()[1:]]


def _images() -> tuple[Image, ...]:
    disk = Disk()
    blobs, digests = layers.Blobs(runtime.root(disk)), {row[0]: row[2] for row in _rows("images")}
    pulled = {row[0] for row in _rows("content") if any(label.startswith(_PULLED) for label in row[-1].split(","))}
    fetched = pulled | {digests.get(name) for name in _names("images", _PINNED)}

    def arrived(digest: str) -> float:
        # containerd writes a blob once, and a later pull or import of the same one leaves its time alone.
        return disk.info(blobs.path(digest)).modified if disk.exists(blobs.path(digest)) else 0

    return tuple(Image(name, digest, arrived(digest), digest in fetched) for name, digest in digests.items())


class ContainerStore:
    def contents(self) -> Contents:
        pods = _names("containers", _OF_A_POD)
        return Contents(
            tuple(name for name in _names("namespaces") if name != _NAMESPACE),
            tuple(pods),
            {row[0]: row[1] for row in _rows("containers") if row[0] not in pods},
            _images(),
        )

    def remove_pods(self) -> None:
        """Each pod's shim ends with its last task, and the shims of other containers run on."""
        commands.attempt("systemctl", "kill", "--signal=KILL", "kubepods.slice")
        pods = _names("containers", _OF_A_POD)
        # Not every container has a task, and only containerd 2 keeps a record and a lease for each sandbox.
        for kind in ("tasks", "sandboxes") if pods else ():
            commands.attempt(*_ctr(kind, "remove", "--force", *pods), timeout=_SECONDS)
        leases = sorted(set(_names("leases")) & set(pods))
        for kind, names in (("leases", leases), ("containers", _names("containers", _OF_A_POD))):
            if names:
                commands.run(*_ctr(kind, "delete", *names), timeout=_SECONDS)

    def remove_images(self, names: Sequence[str]) -> None:
        if names:
            commands.run(*_ctr("images", "delete", "--sync", *names), timeout=_SECONDS)

    def stop(self) -> None:
        """Stops containerd and takes the pods' network down. Containers that are no pods go on running."""
        Systemd().act("stop", [units.service(units.CONTAINERD), "kubepods.slice"])
        pod_network.tear_down()
