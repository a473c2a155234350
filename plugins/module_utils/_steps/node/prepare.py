"""Install what a node needs. It needs no cluster, and gives the host no identity."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..._core import formats, layout
from ..._core.components import diffs, needs
from ..._core.components.needs import Shipment, Upload
from ..._core.components.proxy import Proxy
from ..._core.distributions import supported
from ..._core.distributions.family import Family
from ..._core.errors import KeelError, refuse_all
from ..._core.model import roles
from ..._core.model.settings import Versions
from ..._core.model.state import Prepared
from ..._core.model.survey import Installed, InventoryHost
from ..._core.outcome import Change
from ..._core.rules import preflight
from ..._host.host import Host
from ..._host.linux import files, runtime
from ..._host.linux.disk import Disk
from ..._host.store import bytecode, programs
from .. import hooks, on_node
from ..executor import Action, Step, change
from . import node_info, salvage, standby


@dataclass(frozen=True)
class PrepareRequest:
    roles: tuple[str, ...]
    settings: dict[str, Any]
    shipment: Shipment
    standby: bool = False


def _mask(disk: Disk, unit: Path) -> None:
    """The mask takes the place in which an operator's own unit would be."""
    if disk.exists(unit) and disk.link_target(unit) != "/dev/null":
        disk.rename(unit, unit.with_name(f"{unit.name}.before-kubekeel"))
    files.link(disk, unit, "/dev/null")


def _refuse_unfit(host: Host, request: PrepareRequest, tried: Sequence[str] = ()) -> None:
    """The survey has tried the libraries that were there before."""
    family = supported.family_of(host.system.name())
    present = host.packages.installed(family, list(family.unusable)) if family and family.unusable else {}
    installed = Installed((*present, *tried), absent=host.packages.absent(), broken=host.packages.broken(tried))
    survey = replace(node_info.basics(host), installed=installed)
    refuse_all(list(preflight.system(InventoryHost("", request.roles, request.settings, survey=survey))))


def _packages(host: Host, family: Family, request: PrepareRequest) -> Step:
    wanted = supported.to_install(host.system.name(), request.roles, request.settings)
    lacking = sorted(set(wanted) - set(host.packages.installed(family, wanted))) if wanted else []

    def install() -> None:
        for name in lacking:
            if name in family.with_services:
                _mask(host.disk, Path(layout.UNITS, f"{name}.service"))
        host.packages.install(family, lacking, Proxy.of(request.settings))
        _refuse_unfit(host, request, tried=lacking)

    if lacking:
        yield Action(install, [Change("install", f"the package {name}") for name in lacking])


def _stray_runtime(host: Host) -> Step:
    """On a host that is no node yet, containerd may be Docker's or another installer's. `site` refuses such a host."""

    def mask() -> None:
        host.systemd.act("stop", [runtime.STRAY_UNIT])
        _mask(host.disk, Path(layout.UNITS, runtime.STRAY_UNIT))
        host.systemd.reload_definitions()

    if not runtime.has_stray_unit(host.disk) or any(each(host) for each in hooks.TAKES_OVER):
        return
    if salvage.examine(host) or not host.system.conflicting_runtimes():
        yield change("mask", runtime.STRAY_UNIT, mask)


def _place(disk: Disk, path: str, upload: Upload) -> None:
    if files.sha256(disk, upload.source) != upload.sha256:
        raise KeelError(f"The copy of {Path(path).name} arrived cut short. Check the free disk space, and run again.")
    with files.replacing(disk, path, 0o644 if path.startswith(layout.IMAGES) else 0o755) as written:
        disk.move(upload.source, written)
        disk.set_owner(written, (0, 0))
        if path.startswith(layout.PACKAGES):
            with disk.open(written, "r+b") as package:
                bytecode.add(package, path)
    programs.note(disk, [path], "" if path.startswith(layout.PACKAGES) else upload.sha256)


def _place_all(host: Host, uploads: Mapping[str, Upload]) -> None:
    """The disk takes the files while the processor compiles the package and hashes the rest."""

    def place() -> None:
        for path in sorted(uploads, key=lambda path: not path.startswith(layout.PACKAGES)):
            _place(host.disk, path, uploads[path])

    def write_out() -> None:
        for upload in uploads.values():
            # It may be in its place by now.
            with contextlib.suppress(FileNotFoundError):
                host.disk.sync(upload.source)

    host.clock.in_parallel(lambda work: work(), (write_out, place), 2)


def _offer_crictl(disk: Disk, path: str) -> None:
    """A command or a configuration of the operator's stays."""
    if disk.exists(path):
        if not disk.exists(layout.CRICTL) or disk.link_target(layout.CRICTL).startswith(layout.PROGRAMS):
            files.link(disk, layout.CRICTL, path)
        if not disk.exists(layout.CRICTL_CONFIG):
            files.write(disk, layout.CRICTL_CONFIG, layout.CRICTL_SETTINGS, 0o644)


def _programs(host: Host, request: PrepareRequest) -> Step:
    whole = programs.whole(host.disk)
    uploads = {path: each for path, each in request.shipment.uploads.items() if path not in whole}
    versions = Versions.chosen(request.settings)
    binaries = needs.binaries(request.roles, versions, request.settings)
    missing = [binary for binary in binaries if binary.path not in whole and binary.path not in uploads]
    architecture, mirror = needs.ARCHITECTURES[host.system.architecture()], request.settings.get("mirror", "")

    def download() -> None:
        host.downloads.install(missing, architecture, mirror, Proxy.of(request.settings))
        programs.note(host.disk, [binary.path for binary in missing])
        if any(binary.name == "kubelet" for binary in missing):
            with contextlib.suppress(KeelError):
                host.downloads.install(
                    [needs.crictl(versions)], architecture, mirror, Proxy.of(request.settings), once=True
                )

    yield Action(download, [Change("download", binary.path) for binary in missing])
    yield Action(lambda: _place_all(host, uploads), [Change("write", path) for path in uploads])
    if roles.runs_pods(request.roles):
        yield Action(lambda: _offer_crictl(host.disk, needs.crictl(versions).path))


def _link_plugins(disk: Disk, plugins: Sequence[Path]) -> None:
    for plugin in plugins:
        files.link(disk, Path(layout.CNI_PLUGINS, plugin.name), str(plugin))


def _standby(host: Host, request: PrepareRequest) -> Step:
    """Saves the settings that join.yaml then need not repeat."""
    saved, text = host.disk.read(layout.PREPARED), formats.dumps(Prepared.of(request.settings))
    if saved != text:
        written = Change("write", layout.PREPARED, *diffs.of(layout.PREPARED, saved, text))
        yield Action(lambda: files.write(host.disk, layout.PREPARED, text), [written])
    if not standby.is_installed(host):
        yield change("enable", "the standby join client", standby.install, host)


def _prepare(host: Host, request: PrepareRequest) -> Step:
    disk = host.disk
    if family := supported.family_of(host.system.name()):
        yield from _packages(host, family, request)
    if roles.runs_pods(request.roles):
        yield from _stray_runtime(host)
    yield from _programs(host, request)
    plugins = programs.unlinked_plugins(disk)
    if plugins and roles.runs_pods(request.roles):
        yield change("link", f"the CNI plugins in {layout.CNI_PLUGINS}", _link_plugins, disk, plugins)
    # The link comes last, and so shows that all the rest is done.
    if disk.link_target(layout.COMMAND) != request.shipment.package:
        yield change("link", layout.COMMAND, files.link, disk, layout.COMMAND, request.shipment.package)
    if request.standby and salvage.examine(host) is None:
        yield from _standby(host, request)


def run(host: Host, request: PrepareRequest) -> Step:
    """Without roles, it brings only the node package."""
    if request.roles:
        _refuse_unfit(host, request)
    yield from on_node.locked(host, _prepare(host, request))
