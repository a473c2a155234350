"""Install what a node needs. It needs no cluster, and gives the host no identity."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._core import formats, layout
from ..._core.components import needs
from ..._core.components.needs import Shipment, Upload
from ..._core.components.proxy import Proxy
from ..._core.errors import KeelError, refuse_all
from ..._core.model import roles
from ..._core.model.settings import Versions
from ..._core.model.state import Prepared
from ..._core.model.survey import InventoryHost
from ..._core.outcome import Change, Outcome
from ..._core.rules import preflight
from ..._host.linux import files, packages
from ..._host.remote import downloads
from ..._host.store import bytecode, node_files
from . import node_info, standby


@dataclass(frozen=True)
class PrepareRequest:
    roles: tuple[str, ...]
    given: dict[str, Any]
    shipment: Shipment
    standby: bool = False


def _place(path: str, upload: Upload) -> None:
    if downloads.sha256(upload.source) != upload.sha256:
        raise KeelError(f"The copy of {Path(path).name} arrived cut short. Check the free disk space, and run again.")
    written = files.beside(path)
    shutil.move(upload.source, written)
    os.chown(written, 0, 0)
    if path.startswith(layout.PACKAGES):
        bytecode.add(written, path)
    files.commit(written, path, 0o644 if path.startswith(layout.IMAGES) else 0o755)


def _standby(request: PrepareRequest, *, dry_run: bool) -> list[Change]:
    """Saves the settings that join.yaml then need not repeat."""
    changes, text = [], formats.dumps(Prepared.of(request.given))
    if files.read(layout.PREPARED) != text:
        changes.append(Change("write", layout.PREPARED, files.read(layout.PREPARED), text))
        if not dry_run:
            files.write(layout.PREPARED, text)
    if not standby.is_installed():
        changes.append(Change("enable", "the standby join client"))
        if not dry_run:
            standby.install()
    return changes


def _run(request: PrepareRequest, *, dry_run: bool) -> Outcome:
    wanted = needs.packages(request.roles, request.given)
    lacking = sorted(set(wanted) - set(packages.installed(wanted)))
    uploads = {path: each for path, each in request.shipment.uploads.items() if not os.path.exists(path)}
    binaries = needs.binaries(request.roles, Versions().overridden(request.given))
    missing = [binary for binary in binaries if not os.path.exists(binary.path) and binary.path not in uploads]
    changes = [
        *(Change("install", f"the package {name}") for name in lacking),
        *(Change("write", path) for path in uploads),
        *(Change("download", binary.path) for binary in missing),
        *([Change("link", layout.COMMAND)] if files.link_target(layout.COMMAND) != request.shipment.package else []),
    ]
    if not dry_run:
        proxy = Proxy.of(request.given)
        if lacking:
            packages.install(lacking, proxy)
        downloads.install(missing, needs.ARCHITECTURES[os.uname().machine], request.given.get("mirror", ""), proxy)
        for path, upload in uploads.items():
            _place(path, upload)
    plugins = packages.unlinked_cni_plugins() if roles.runs_pods(request.roles) else []
    changes += [Change("link", f"the CNI plugins in {layout.CNI_PLUGINS}")] if plugins else []
    if not dry_run:
        for plugin in plugins:
            files.link(Path(layout.CNI_PLUGINS, plugin.name), str(plugin))
        # Last, so that the link tells that all the rest is done.
        files.link(layout.COMMAND, request.shipment.package)
    if request.standby and node_files.load() is None:
        changes += _standby(request, dry_run=dry_run)
    return Outcome(tuple(changes))


def run(request: PrepareRequest, *, dry_run: bool) -> Outcome:
    refuse_all(list(preflight.system(InventoryHost("", request.roles, survey=node_info.basics()))))
    with files.node_lock(dry_run=dry_run):
        return _run(request, dry_run=dry_run)
