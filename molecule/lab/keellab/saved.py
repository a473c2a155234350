"""Installed clusters, kept as the disks of hosts that are off."""

import hashlib
import json
import os
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import hosts, installed, lifecycle, ssh
from .inventory import Inventory
from .layout import CHECKOUT, SAVED, VARS_FILE, VENV
from .system import LabError, call, locked, say, write

# A cluster that is older would have certificates and a journal that no test expects. Each takes about 3 GiB.
_LONGEST_SECONDS = 4 * 3600
_MOST = 4
_SOURCES = ("galaxy.yml", "meta", "playbooks", "plugins", "roles", "molecule/lab")
_DISK_PARTS = ("upper", "containerd")


def _files(path: Path) -> Iterable[Path]:
    return (each for each in (path, *sorted(path.rglob("*"))) if each.is_file() and "__pycache__" not in each.parts)


def key(inventory: Inventory) -> str:
    """Digests everything that decides what `site` leaves on the lab's present hosts."""
    # The paths of images and artifacts hold the digests of their recipes.
    variables = {name: value for name, value in json.loads(VARS_FILE.read_text()).items() if name != "ansible_ssh_args"}
    packages = sorted(path.name for path in VENV.glob("lib/*/site-packages/*.dist-info"))
    sources = [
        (str(path.relative_to(CHECKOUT)), hashlib.sha256(path.read_bytes()).hexdigest())
        for source in _SOURCES
        for path in _files(CHECKOUT / source)
    ]
    recipe = (inventory.listing, hosts.known(), variables, packages, sys.version, sources)
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]


def _lock(name: str) -> Path:
    return SAVED / f".{name}.lock"


def _is_usable(directory: Path) -> bool:
    mark = directory / "complete"
    return mark.exists() and 0 <= time.time() - mark.stat().st_mtime < _LONGEST_SECONDS


def _remove(directory: Path) -> None:
    (directory / "complete").unlink(missing_ok=True)
    call("rm", "-rf", "--one-file-system", directory)


def prune(wanted: str) -> None:
    """Leaves room for `wanted`, at the cost of the clusters that have not been used for the longest."""
    others = [path for path in SAVED.iterdir() if path.is_dir() and path.name != wanted]
    kept = sorted(filter(_is_usable, others), key=lambda path: _lock(path.name).stat().st_mtime)[1 - _MOST :]
    for directory in set(others) - set(kept):
        with locked(_lock(directory.name), wait=False) as is_free:
            if is_free:
                _remove(directory)


def _save(inventory: Inventory, kubeconfig: Path, directory: Path) -> None:
    say(f"installing the cluster {directory.name}, to save it")
    present = hosts.known()
    lifecycle.on(present)
    installed.site(inventory, kubeconfig)
    if key(inventory) != directory.name:
        raise LabError("the checkout changed during the install, so the cluster was not saved. Try again.")
    installed.forget_pods(inventory, kubeconfig)
    lifecycle.off(present)
    _remove(directory)
    for host in present:
        (directory / host.name).mkdir(parents=True)
        for part in _DISK_PARTS:
            (host.disk / part).rename(directory / host.name / part)
    write(directory / "kubeconfig", kubeconfig.read_text(), 0o600)
    for token in kubeconfig.parent.glob("*.token"):
        write(directory / token.name, token.read_text(), 0o600)
    # Otherwise a crash of the machine could leave the mark without the data.
    call("sync", "--file-system", directory)
    (directory / "complete").touch()


def _copy_disk(host: hosts.Host, directory: Path) -> None:
    hosts.format_disk(host, ssh.public_key())
    call("rm", "-rf", *(host.disk / part for part in _DISK_PARTS))
    call("cp", "--archive", "--reflink=auto", *(directory / host.name / part for part in _DISK_PARTS), host.disk)
    write(host.disk / "upper/etc/ssh/lab_keys", ssh.public_key())


def boot(inventory: Inventory, kubeconfig: Path) -> None:
    """The lab has the inventory's hosts, blank and off. Tests get the same start whether or not the cluster is new."""
    if any(host.is_virtual for host in hosts.known()):
        raise LabError("a cluster with a virtual machine cannot be saved. Take lab_saved out of the inventory.")
    directory = SAVED / key(inventory)
    with locked(_lock(directory.name)):
        os.utime(_lock(directory.name))
        prune(directory.name)
        if not _is_usable(directory):
            _save(inventory, kubeconfig, directory)
        say(f"booting the saved cluster {directory.name}")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda host: _copy_disk(host, directory), hosts.known()))
        write(kubeconfig, (directory / "kubeconfig").read_text(), 0o600)
        for token in directory.glob("*.token"):
            write(kubeconfig.with_name(token.name), token.read_text(), 0o600)
    lifecycle.on(hosts.known())
    installed.await_health(inventory, kubeconfig)
