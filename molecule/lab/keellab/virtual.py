"""A host that is a virtual machine: its own kernel, cgroup v2, and a page cache that a power cut loses."""

import os
from pathlib import Path

from . import images
from .cache import cached
from .hosts import Host
from .system import call

_LIBRARIES = "usr/lib/x86_64-linux-gnu"
# Under software emulation, a guest whose clock follows real time spends it all on timers.
_MACHINE = """-machine q35,sata=off,smbus=off -accel tcg,tb-size=512 -icount shift=0,sleep=on -cpu Nehalem -smp 1
-m 3072 -rtc clock=host -nodefaults -display none -serial stdio -device virtio-rng-pci
-device nvme,drive=disk,serial=1"""
_KERNEL = """root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet net.ifnames=0 lsm=apparmor mitigations=off
cryptomgr.notests init_on_alloc=0 no_timer_check tsc=reliable nowatchdog systemd.default_timeout_start_sec=900"""


def ensure() -> Path:
    """Debian 13's QEMU, unpacked as a root file system."""
    options = ("--variant=extract", "--include=qemu-system-x86,qemu-utils")
    return cached("qemu", options, lambda target: images.bootstrap("trixie", target / "root", *options)) / "root"


def _program(name: str) -> list[str]:
    libraries = ensure() / _LIBRARIES
    return [str(libraries / "ld-linux-x86-64.so.2"), "--library-path", str(libraries), str(ensure() / "usr/bin" / name)]


def _disk(host: Host) -> Path:
    return host.disk / "disk.qcow2"


def _make_disk(host: Host) -> None:
    call(*_program("qemu-img"), "create", "-f", "qcow2", "-F", "raw", "-b", f"{host.image}/base.raw", _disk(host))


def run(host: Host, port: str, mac: str) -> None:
    """In the hub's network, until the guest powers off. It reboots by itself."""
    root = ensure()
    if not _disk(host).exists():
        _make_disk(host)
    key = (host.disk / "upper/etc/ssh/lab_keys").read_text().split()[1]
    networks = " ".join(f"lab.address={ip}/{prefix} lab.gateway={gateway}" for ip, prefix, gateway in host.networks)
    identity = f"lab.name={host.name} {networks} lab.dns={host.gateway} lab.key={key}"
    words = [
        *_program("qemu-system-x86_64"),
        *_MACHINE.split(),
        *("-L", str(root / "usr/share/qemu"), "-L", str(root / "usr/share/seabios")),
        *("-kernel", f"{host.image}/vmlinuz", "-append", " ".join([*_KERNEL.split(), identity])),
        *("-drive", f"file={_disk(host)},if=none,id=disk"),
        *("-netdev", f"tap,id=net,ifname={port},script=no,downscript=no"),
        *("-device", f"virtio-net-pci,netdev=net,mac={mac},romfile="),
    ]
    os.execve(words[0], words, {"QEMU_MODULE_DIR": str(root / _LIBRARIES / "qemu")})
