"""The process that boots one host, and boots it again when it reboots."""

import ctypes
import functools
import os
import subprocess

from . import cgroups, network, virtual
from .hosts import Host
from .layout import ENTRY_POINT, HOSTS_FILE
from .system import call

_CLONE_NEWNET = 0x40000000
_REBOOTED = 133  # how systemd-nspawn --keep-unit reports it


def start(host: Host) -> None:
    if host.is_virtual:
        host.supervisor.start([*network.enter(), ENTRY_POINT, "_supervise", host.name])
        return
    # The host's mounts are in the supervisor's mount namespace, and end with it.
    host.supervisor.start([*cgroups.launcher(), "unshare", "--mount", ENTRY_POINT, "_supervise", host.name])


def supervise(host: Host) -> None:
    if host.is_virtual:
        virtual.run(host, *network.plug_tap(host.number))
    network.require_own_namespace("mnt")
    parents = cgroups.parents()
    disk = host.disk
    layers = f"lowerdir={host.image}/root,upperdir={disk}/upper,workdir={disk}/work"
    call("mount", "-t", "overlay", "-o", layers, "overlay", disk / "root")
    call("mount", "-t", "tmpfs", "tmpfs", "/run")  # for what systemd-nspawn leaves there
    while True:
        _new_network_namespace()
        network.plug(host.number, host.networks)
        groups = cgroups.create(parents, host.cgroup_record)
        status = subprocess.call(_nspawn(host), env=_environment(), preexec_fn=functools.partial(cgroups.join, groups))
        cgroups.destroy(host.cgroup_record)
        if status != _REBOOTED:
            network.unplug(host.number)
            return


def _new_network_namespace() -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")


def _environment() -> dict[str, str]:
    return {
        "PATH": os.environ["PATH"],
        "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1" if cgroups.UNIFIED else "0",
        "SYSTEMD_NSPAWN_API_VFS_WRITABLE": "network",
        "SYSTEMD_SECCOMP": "0",
    }


def _nspawn(host: Host) -> list[str]:
    return [
        "systemd-nspawn",
        f"--directory={host.disk}/root",
        f"--machine=lab-{host.number}",
        f"--hostname={host.name}",
        "--register=no",
        "--keep-unit",
        "--capability=all",
        "--drop-capability=CAP_SYS_TIME,CAP_SYS_MODULE",
        f"--network-namespace-path=/proc/{os.getpid()}/ns/net",
        "--resolv-conf=off",
        "--timezone=off",
        "--link-journal=no",
        "--console=read-only",  # systemd would block for good once a console that nobody reads is full
        f"--bind={host.disk}/containerd:/var/lib/containerd",  # overlays cannot be stacked on an overlay
        f"--bind-ro={HOSTS_FILE}:/etc/hosts",
        f"--bind-ro={ENTRY_POINT.with_name('host-init')}:/usr/local/sbin/lab-init",
        "/usr/local/sbin/lab-init",
    ]
