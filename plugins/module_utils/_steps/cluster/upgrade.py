"""The cluster's side of an upgrade: its checks and snapshot before, and its record after the servers."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..._core import formats, layout
from ..._core.components.upcoming import Upcoming
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model.record import Record
from ..._core.model.settings import Versions
from ..._core.outcome import Change, Outcome
from ..._core.rules import upgrading
from ..._host.etcd import members as etcd_members
from ..._host.etcd.datastore import View
from ..._host.linux import commands
from ..._host.remote import kube
from ..._host.remote.kube import Kube
from .. import fetching
from ..restore import snapshot
from . import cluster_info


def _kubelets() -> dict[str, str]:
    nodes = commands.retry(lambda: list(Kube().items(kube.NODES)), UnreachableError, 30)
    return {node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"].lstrip("v") for node in nodes}


def begin(target: Versions, listed: Collection[str], *, dry_run: bool) -> Outcome:
    """`listed` are the inventory's nodes."""
    with fetching.cluster() as (own, store, view):
        record = view.record
        problems, warnings = list(upgrading.cluster(record.versions, target)), []
        if record.rotation.step:
            problems.append(f"The rotation {record.rotation.id} is under way. Finish it, or roll it back, first.")
        for name, version in _kubelets().items():
            behind = upgrading.skew(version, target.kubernetes)
            if behind > upgrading.MAX_KUBELET_SKEW:
                problems.append(
                    f"The kubelet {version} of {name} would be {behind} minor versions behind. Upgrade it first."
                )
            elif name not in listed and version != target.kubernetes:
                warnings.append(
                    f"{name} is not in this run. Its kubelet stays at {version}, {behind} minor version(s) behind."
                )
        refuse_all(problems)
        if record.versions == target:
            return Outcome(warnings=tuple(warnings))
        down = [
            f"{node.name} ({', '.join(node.faults)})"
            for node in cluster_info.observe({}).nodes
            if node.join_server and node.faults
        ]
        if down:
            refuse_all([f"These servers are not healthy: {'; '.join(down)}. Run site, or remove them, first."])
        where = layout.SNAPSHOTS if dry_run else str(snapshot.take(own, store, "upgrade"))
    return Outcome((Change("save", f"a snapshot: {where}"),), warnings=tuple(warnings))


def _behind(view: View, target: Versions) -> list[str]:
    """Asked of the running servers, since --limit may have left some out."""
    late = [each.name for each in view.directory.etcd if etcd_members.version(each.ip) != target.etcd]
    return sorted(
        {
            *late,
            *(each.name for each in view.directory.control_plane if Kube().version_at(each.ip) != target.kubernetes),
        }
    )


def settle(target: Versions, coredns_image: str, *, dry_run: bool) -> Outcome:
    """New nodes get the record's versions, so it moves only once every server has."""

    def moved(record: Record) -> Record:
        shared = replace(record.settings, coredns_image=coredns_image)
        same = (record.versions, record.settings) == (target, shared)
        return record if same else record.changed(versions=target, settings=shared)

    with fetching.cluster() as (_, store, view):
        behind = [] if dry_run else commands.retry(lambda: _behind(view, target), KeelError, 30)
        if behind or moved(view.record) == view.record:
            return Outcome(values={"behind": behind})
        if not dry_run:
            store.update(moved)
    change = Change("record", f"Kubernetes {target.kubernetes}, etcd {target.etcd} and {coredns_image}")
    return Outcome((change,), {"behind": [], **({"rehearsal": formats.plain(Upcoming())} if dry_run else {})})
