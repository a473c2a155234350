"""Find what a node no longer needs. The newest of most kinds stay, however old, since they are the way back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..._core import layout, values
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import aside, node_package, revisions, snapshots
from ..._host.store.node_files import NodeState
from .. import hooks

_KEPT = 3
_YOUNG_SECONDS = 30 * 86400
_VERSION = re.compile(r"v\d+\.\d+\.\d+")


def _old(host: Host, paths: Sequence[Path]) -> list[Path]:
    by_age = sorted(paths, key=lambda path: host.disk.info(path).modified)
    return [path for path in by_age[:-_KEPT] if host.clock.now() - host.disk.info(path).modified > _YOUNG_SECONDS]


def _earlier(host: Host, product: str, in_use: Sequence[str]) -> list[Path]:
    """The version before the oldest one in use stays, and so do those that were prepared for an upgrade."""
    found = {
        values.version_key(path.name[1:]): path
        for path in host.disk.glob(f"{layout.PROGRAMS}/{product}", "v*")
        if _VERSION.fullmatch(path.name)
    }
    return [found[key] for key in sorted(found) if key < min(map(values.version_key, in_use))][:-1]


def _binaries(host: Host, node_state: NodeState) -> Iterator[Path]:
    """The last upgrade's origin stays too, since a rollback in an air gap may find it nowhere else."""
    config, origin = node_state.config, node_state.trust.upgrade.origin
    for product in ("kubernetes", "crictl"):
        earlier = _earlier(host, product, (config.versions.kubernetes, config.kubelet_version))
        yield from (path for path in earlier if path.name != f"v{origin.kubernetes}")
    yield from (path for path in _earlier(host, "etcd", [config.versions.etcd]) if path.name != f"v{origin.etcd}")


def _runtimes(host: Host, node_state: NodeState) -> Iterator[Path]:
    """A pod's shim outlives an upgrade, and goes on running the runc on its own PATH."""
    for name, version in node_state.config.settings.runtime.items():
        for path in _earlier(host, name.removesuffix("_version"), [version]):
            if not any(f"{path}:" in host.disk.read(each) for each in host.disk.glob("/proc", "[0-9]*/environ")):
                yield path


def _packages(host: Host, node_state: NodeState) -> list[Path]:
    """A package's age does not count, since any playbook or join server brings it again."""
    named = "".join(node_state.files.values()) + host.disk.link_target(layout.COMMAND)
    named += node_package.note(host.disk).package
    by_age = sorted(host.disk.glob(layout.PACKAGES, "*.pyz"), key=lambda path: host.disk.info(path).modified)
    return [*(path for path in by_age[:-_KEPT] if str(path) not in named), *host.disk.glob(layout.PACKAGES, ".*.new")]


def _set_aside(host: Host) -> Iterator[Path]:
    kinds: dict[str, list[tuple[float, Path]]] = {}
    for path in files.matching(host.disk, layout.ASIDE, aside.NAMES):
        kind, moment = aside.kind_and_time(path)
        kinds.setdefault(kind, []).append((moment, path))
    for entries in kinds.values():
        yield from (path for moment, path in sorted(entries)[:-_KEPT] if host.clock.now() - moment > _YOUNG_SECONDS)


def _snapshots(host: Host, node_state: NodeState) -> Iterator[Path]:
    trust = node_state.trust
    kinds = (snapshots.patterns_of_kind(trust, node_state.node.name, kind, trust.line) for kind in ("upgrade", "aside"))
    for patterns in (*kinds, snapshots.patterns_of_rotations(trust.cluster_id)):
        yield from _old(host, files.matching(host.disk, layout.SNAPSHOTS, patterns))


def expired(host: Host, node_state: NodeState) -> list[Path]:
    """Nothing expires while a change may still be undone."""
    if revisions.is_unverified(host) or node_state.trust.rotation.step:
        return []
    return [
        *_binaries(host, node_state),
        *_runtimes(host, node_state),
        *_packages(host, node_state),
        *_set_aside(host),
        *_snapshots(host, node_state),
        *(path for each in hooks.EXPIRED for path in each(host, node_state)),
    ]
