from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..._core.adoption import section
from ..._core.adoption.found import Found
from ..._core.backups import names
from ..._core.rules import retirement
from ..._host.adoption import stash
from ..._host.host import Host
from ..._host.linux import files
from ..._host.linux.disk import Disk
from ..._host.store import aside
from ..._host.store.node_files import NodeState
from ..executor import Step, change

_KEYS = ("**/*ca.key", "**/ca-key.pem", "**/sa.key")


def is_harmless(disk: Disk, entry: Path) -> bool:
    return aside.kind_and_time(entry)[0] == stash.KIND and not files.matching(disk, str(entry), _KEYS)


def saved_units(disk: Disk, path: Path) -> list[str]:
    return [disk.read_file(each) for each in disk.glob(layout.ASIDE, f"{stash.KIND}-*{path}")]


def expiring(host: Host, node_state: NodeState) -> list[Path]:
    """Lists the snapshots that `adopt` took, and kubeadm's encryption keys, under this cluster id only."""
    start = names.prefix(node_state.trust, node_state.node.name)
    patterns = (f"{start}kubeadm_*.db", f"{start}adoption_*.db", f"{start}kubeadm_*.keys")
    return files.matching(host.disk, layout.SNAPSHOTS, patterns) if node_state.trust.adoption.shared else []


def expired(host: Host, node_state: NodeState) -> list[Path]:
    """All the files expire together, since their Secrets are in plain text or under a retired key."""
    found = [] if node_state.trust.adoption.phase else expiring(host, node_state)
    newest = max((host.disk.info(path).modified for path in found), default=0)
    return found if host.clock.now() - newest > section.SNAPSHOT_DAYS * 86400 else []


def _keep_encryption_file(host: Host, source: Path, target: Path) -> None:
    files.directory(host.disk, layout.SNAPSHOTS)
    files.write(host.disk, target, host.disk.read(source))
    host.disk.remove_file(source)


def kubeadm_files(host: Host, node_state: NodeState, folder: Path, found: Found) -> Step:
    """Snapshots from before the adoption, the operator's own among them, need kubeadm's encryption keys."""
    disk, trust = host.disk, node_state.trust
    encryption = stash.place_in(folder, found.encryption_file)
    if found.encryption_file and trust.carried.has_retired_keys and disk.exists(encryption):
        name = names.short(trust, node_state.node.name, "kubeadm", host.clock.stamp())
        target = Path(layout.SNAPSHOTS, f"{name}.keys")
        yield change("move", f"kubeadm's encryption keys to {target}", _keep_encryption_file, host, encryption, target)
    # Whichever of these keys the cluster still uses is in its record.
    credentials = [path for each in found.credentials if disk.exists(path := stash.place_in(folder, each))]
    if credentials and retirement.has_rotated(trust):
        yield change("delete", f"kubeadm's keys and kubeconfigs in {folder}", files.remove, disk, *credentials)


def sweep(host: Host, node_state: NodeState) -> Step:
    for folder, found in stash.every_saved(host).items():
        yield from kubeadm_files(host, node_state, folder, found)
