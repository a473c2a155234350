"""Take an adopted host's etcd data out of the directories that `kubeadm reset` and Kubespray's reset delete.

The new place is filled while etcd is stopped, and takes over in one step. So a host that loses its power at any
moment boots with whole data.
"""

from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..._core.adoption import section
from ..._core.components import hardening, units
from ..._core.errors import KeelError
from ..._core.rules.membership import NotYetError
from ..._host.adoption import stash
from ..._host.etcd.cluster_lock import Lock
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.linux import files, mounts
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import safety
from ..cluster import etcd_space
from ..executor import Action, Report, Step, change
from ..node import converge
from ..node.gate import Gate

# kubeadm clears /var/lib/etcd even where etcd's data was elsewhere.
_RESET_DELETES = ("/var/lib/etcd", "/var/lib/etcd-events", layout.KUBERNETES_CONFIG, layout.KUBELET_DATA)
_NAME = "kubekeel-etcd"
# Before the switch this path is, or leads to, the new place. Afterwards it is the link to the old place.
_OTHER = Path(layout.DATA, ".etcd.new")
# etcd sets 128 MB aside for its log.
_ROOM = 256 << 20


def _is_within(host: Host, place: Path, folders: tuple[str, ...]) -> bool:
    return any(place.is_relative_to(host.disk.resolve(folder)) for folder in folders if folder)


def is_exposed(host: Host, node_state: NodeState) -> bool:
    """Until `finish` the data stays where a rollback needs it."""
    state = node_state.trust.adoption
    if not state.shared or state.phase == section.BEGUN or not host.disk.link_target(layout.ETCD_DATA):
        return False
    theirs = (*_RESET_DELETES, *(found.etcd_data for found in stash.every_saved(host).values()))
    return node_files.has_etcd_data(host) and _is_within(host, host.disk.resolve(layout.ETCD_DATA), theirs)


def _new_place(host: Host, old: Path) -> Path:
    """The data stays on its disk if a part of that disk is out of a reset's reach."""
    disk, beside = host.disk, old.with_name(_NAME)
    own_disk = mounts.holding(disk, str(old))
    is_usable = own_disk == mounts.holding(disk, str(beside)) != mounts.holding(disk, layout.DATA)
    if is_usable and not _is_within(host, beside, (*_RESET_DELETES, *hardening.SHIELDED)):
        return beside
    return Path(layout.ETCD_DATA)


def change_of_disk(host: Host, old: Path) -> str:
    old_disk, new_disk = (mounts.holding(host.disk, str(path)) for path in (old, _new_place(host, old).parent))
    if old_disk == new_disk:
        return ""
    return (
        f"etcd's data moves from the disk at {old_disk}, where kubeadm or Kubespray could delete it, to that "
        f'at {new_disk}. To give etcd its own disk again afterwards, see "etcd\'s data" in docs/adopting.md.'
    )


def _fill(host: Host, old: Path, new: Path, *, is_copied: bool) -> None:
    disk = host.disk
    folders = [files.directory(disk, new / "member")]
    for source in disk.glob(old, "member/**/*"):
        target = new / source.relative_to(old)
        if disk.is_directory(source):
            folders.append(files.directory(disk, target))
        else:
            (disk.copy if is_copied else disk.hard_link)(source, target)
            disk.sync(target)
    for folder in folders:
        disk.sync(folder)


def _drop_other(host: Host) -> None:
    """A move leaves the copy behind before the switch, and the original afterwards."""
    disk = host.disk
    if disk.exists(_OTHER) and disk.resolve(_OTHER) != disk.resolve(layout.ETCD_DATA):
        files.remove(disk, _OTHER / "member")
    files.remove(disk, _OTHER)


def _switch(host: Host, old: Path, new: Path, *, is_copied: bool) -> None:
    disk = host.disk
    if new == Path(layout.ETCD_DATA):
        files.directory(disk, _OTHER)
    else:
        files.link(disk, _OTHER, str(files.directory(disk, new)))
    _fill(host, old, _OTHER, is_copied=is_copied)
    disk.exchange(_OTHER, layout.ETCD_DATA)
    disk.sync(layout.DATA)


def _move(host: Host, old: Path, new: Path, is_copied: bool, gate: Gate) -> None:
    """The API server goes before its etcd, and so hands its clients over."""
    node = node_files.require(host).node
    names = [units.DATASTORE, *([units.APISERVER] if node.has_control_plane else [])]
    try:
        for unit in map(units.service, reversed(names)):
            host.systemd.act("stop", [unit])
            if host.systemd.statuses([unit])[unit].active:
                raise KeelError(f"{unit} does not stop, so etcd's data stays in {old}. Stop it, and run again.")
        _switch(host, old, new, is_copied=is_copied)
    except OSError as error:
        raise KeelError(f"etcd's data cannot be moved to {new}: {error.strerror}. {files.MAKE_ROOM}") from None
    finally:
        # A copy that has filled the disk must not keep etcd from starting, and the original is kept until it has.
        if host.disk.resolve(layout.ETCD_DATA) == old:
            _drop_other(host)
        for name in names:
            converge.restart(host, name, gate)
    _drop_other(host)


def _check_place(host: Host, old: Path, new: Path, *, is_copied: bool) -> None:
    disk = host.disk
    if new not in (Path(layout.ETCD_DATA), disk.resolve(_OTHER)) and disk.glob(new, "*"):
        raise KeelError(f"etcd's data is to move from {old} to {new}, which is not empty. Move that, and run again.")
    needed = _ROOM + sum(disk.info(path).size for path in disk.glob(old, "member/**/*"))
    if is_copied and disk.free_bytes(layout.DATA) < needed:
        raise KeelError(
            f"etcd's data is still in {old}, where kubeadm could delete it: {layout.DATA} lacks the "
            f"{needed >> 20} MiB for it. The cluster works as it is. {files.MAKE_ROOM}"
        )


def unfinished(host: Host) -> Step:
    if host.disk.exists(_OTHER) or host.disk.link_target(_OTHER):
        yield change("delete", "what a move of etcd's data has left", _drop_other, host)


def run(host: Host, node_state: NodeState, store: Datastore, view: View, health_seconds: int) -> Step:
    node, old = node_state.node, host.disk.resolve(layout.ETCD_DATA)
    new, note = _new_place(host, old), change_of_disk(host, old)
    _check_place(host, old, new, is_copied=bool(note))
    stays = f"etcd's data is still in {old}, where kubeadm could delete it."
    if etcd_space.is_full(host, view):
        yield Report(warnings=[f"{stays} etcd is over its quota: run defragment, and then this again."])
        return
    with Lock(host.clock, store.etcd, f"{node.name} moves etcd's data") as lock:
        yield Action(lock.take)
        try:
            warnings = safety.check_pause(host, node, view, etcd=True, api=True)
        except NotYetError:
            yield Report(warnings=[f"{stays} Run this again when every server is up."])
            return
        yield Report(warnings=[*warnings, *([note] if note else [])])
        yield Action(lock.check)
        moving = f"etcd's data from {old} to {new}, with a restart"
        yield change("move", moving, _move, host, old, new, bool(note), Gate(health_seconds))
