"""Make a node a blank host again. Packages and binaries stay."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from .._core import layout, units
from .._core.errors import KeelError
from .._core.outcome import Change, Outcome
from .._host import commands, containers, disk, files, pod_network, systemd
from .._host.disk import Disk
from . import standby

_POD_DATA = (layout.KUBELET_DATA, "/var/lib/containerd", "/run/containerd", "/var/log/pods", "/var/log/containers")


def _mounts() -> list[str]:
    points = (line.split()[1] for line in files.read("/proc/self/mounts").splitlines())
    plain = (re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), point) for point in points)
    return [point for point in plain if point.startswith((*(f"{path}/" for path in _POD_DATA), "/run/netns/cni-"))]


def _empty(path: str, last: str = "") -> None:
    """The directory itself stays if it is a mount point."""
    if os.path.isdir(path):
        for entry in sorted(Path(path).iterdir(), key=lambda entry: str(entry) == last):
            if os.path.ismount(entry):
                _empty(str(entry))
            else:
                files.remove(entry)
        with contextlib.suppress(OSError):
            os.rmdir(path)


def stop_services(own: Disk) -> None:
    """Also ends the node's pods."""
    for stage in reversed(units.STAGES):
        systemd.act("stop", [units.service(name) for name in stage if name != units.CONTAINERD])
    if own.node.runs_pods:
        containers.kill_all()
        pod_network.tear_down()
    for name in units.EVERY:
        systemd.unlink(units.service(name))
    systemd.reload_definitions()
    systemd.act("reset-failed", ["kubekeel-*"])


def _delete_pod_data() -> None:
    for point in reversed(_mounts()):
        commands.attempt("umount", point)
    # Deleting through a mount would reach into a pod's persistent volume.
    if _mounts():
        raise KeelError(f"{_mounts()[0]} is still mounted, so no data was deleted. Unmount it, and run again.")
    for path in _POD_DATA:
        _empty(path)
    for namespace in Path("/run/netns").glob("cni-*"):
        namespace.unlink()


def _check(own: Disk | None, confirm: str) -> None:
    if own is not None and confirm != own.trust.name:
        raise KeelError(
            f"It belongs to the cluster {own.trust.name}. Nothing was changed. Set keel_confirm to that name."
        )


def stop_api(confirm: str, *, dry_run: bool) -> Outcome:
    """A server that is leaving hands its clients to the others while its etcd still works."""
    with files.node_lock(dry_run=dry_run):
        _check(disk.load(), confirm)
        running = [unit for unit, status in systemd.statuses([units.service(units.APISERVER)]).items() if status.active]
        if not dry_run:
            systemd.act("stop", running)
    return Outcome(tuple(Change("stop", unit) for unit in running))


def run(confirm: str, *, dry_run: bool) -> Outcome:
    with files.node_lock(dry_run=dry_run):
        own = disk.load()
        _check(own, confirm)
        pods = own is not None and own.node.runs_pods
        paths = [
            path
            for path in (*(_POD_DATA if pods else ()), layout.DATA, layout.CONFIG)
            if os.path.isdir(path) and os.listdir(path)
        ]
        running = units.names(own.node, own.trust.settings) if own else ()
        if not dry_run:
            standby.retire()
            if own is not None:
                stop_services(own)
            if pods:
                _delete_pod_data()
            # Until its identity goes, an interrupted reset still knows what the host was.
            _empty(layout.DATA, last=layout.IDENTITY)
            _empty(layout.CONFIG)
    stops = (Change("stop", units.service(name)) for name in running)
    return Outcome((*stops, *(Change("delete", path) for path in paths)))
