"""containerd's images and containers, and the network of their pods."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path

from ..._core import layout
from ..._core.components import units
from . import commands, files, kernel, layers, pod_network, runtime
from .disk import Disk
from .systemd import Systemd

_PINNED = "io.cri-containerd.pinned"
_VIEW = "kubekeel-view"
_CGROUPS = Path("/sys/fs/cgroup")


def _ctr(*arguments: str) -> tuple[str, ...]:
    return runtime.ctr(Disk()), "--address", layout.CONTAINERD_SOCKET, "--namespace", "k8s.io", *arguments


def _signal(task: str, signal: str) -> bool:
    """Whether it ran."""
    return not commands.attempt(*_ctr("tasks", "kill", f"--signal=SIG{signal}", task)).returncode


def _listed(*filters: str) -> dict[str, str]:
    """Each image's digest."""
    rows = (line.split() for line in commands.run(*_ctr("images", "list", *filters)).splitlines()[1:])
    return {row[0]: row[2] for row in rows if not row[0].startswith("sha256:")}


def _unpacked(snapshot: str) -> list[Path]:
    """None for an image of another platform or snapshotter."""
    commands.attempt(*_ctr("snapshots", "remove", _VIEW))
    view = commands.attempt(*_ctr("snapshots", "view", "--mounts", _VIEW, snapshot))
    commands.attempt(*_ctr("snapshots", "remove", _VIEW))
    return [] if view.returncode else layers.folders(json.loads(view.stdout))


class Containers:
    def images(self) -> set[str]:
        return set(_listed())

    def import_archives(self, paths: Sequence[Path], names: Sequence[str]) -> dict[str, dict[str, int]]:
        """`names` are of the images in them. Returns every image that is then pinned, with some of its files' sizes."""
        before = self.images()
        for path in paths:
            commands.run(*_ctr("images", "import", str(path)), timeout=900)
        # Kubelet must not collect them: there may be no registry to pull them from again.
        for image in (each for each in self.images() if each not in before or each in names):
            commands.run(*_ctr("images", "label", image, f"{_PINNED}=pinned"))
        root, found = runtime.root(Disk()), {}
        for image, digest in _listed(f'labels."{_PINNED}"==pinned').items():
            sizes = found[image] = dict[str, int]()
            for snapshot, archives in layers.Blobs(root).images(digest):
                for archive, folder in zip(archives, _unpacked(snapshot)):
                    sizes.update(layers.mend(archive, folder))
        commands.run("sync", "--file-system", root, timeout=900)
        return found

    def end_orphans(self) -> None:
        """With another data directory containerd forgets its containers, and kubelet would start each a second time."""
        commands.attempt("systemctl", "kill", "--signal=KILL", "kubepods.slice")
        for namespace in Disk().glob(layout.NETWORK_NAMESPACES, "cni-*"):
            commands.attempt("ip", "netns", "delete", namespace.name)
        files.remove(Disk(), pod_network.LEASES)

    def end_sandbox(self, sandbox: str) -> bool:
        """Whether it ran. Kubelet then starts its pod again, in a new one."""
        return _signal(sandbox, "KILL")

    def gather_strays(self) -> None:
        """With cgroup v1, systemd leaves some processes outside their container's group in the `devices` hierarchy.

        runc looks there, and a containerd that starts would take such a container for dead, and end it.
        """
        for listing in (_CGROUPS / "systemd").glob("kubepods.slice/**/cri-containerd-*.scope/cgroup.procs"):
            twin = _CGROUPS / "devices" / listing.relative_to(_CGROUPS / "systemd")
            # A container may end meanwhile.
            with contextlib.suppress(OSError):
                for pid in listing.read_text().split():
                    twin.write_text(pid)

    def signal_pod(self, name: str, signal: str = "") -> bool:
        """Whether a container of that pod runs. Without a `signal` it only looks."""
        wanted = f'labels."io.kubernetes.pod.name"=="{name}",labels."io.cri-containerd.kind"==container'
        listed = commands.attempt(*_ctr("containers", "list", "--quiet", wanted)).stdout.split()
        tasks = (line.split() for line in commands.attempt(*_ctr("tasks", "list")).stdout.splitlines())
        running = [row[0] for row in tasks if row[0] in listed and row[-1] == "RUNNING"]
        for each in running if signal else ():
            _signal(each, signal)
        return bool(running)

    def prepare_kernel(self, families: Sequence[int]) -> None:
        kernel.prepare(families)

    def end_all(self) -> None:
        """Ends containerd, its shims and every container, and takes their network down."""
        containerd = units.service(units.CONTAINERD)
        # Shims outlive containerd in its control group, and systemd signals that only while the unit runs.
        Systemd().act("start", [containerd])
        for unit in ("kubepods.slice", containerd):
            commands.attempt("systemctl", "kill", "--signal=KILL", unit)
        Systemd().act("stop", [containerd, "kubepods.slice"])
        pod_network.tear_down()
