"""A control plane's binaries follow the upgrade's phase, so that old ones never start on what new ones have stored."""

from __future__ import annotations

from dataclasses import replace

from ..._core.components.render import Revision
from ..._core.errors import KeelError
from ..._core.model.record import Record
from ..._core.model.state import NodeConfig
from ..._core.model.upgrade_state import FINISHING, RETURNED, RETURNING, minor
from ..._core.rules import way_back
from ..._host.host import Host
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .wanted import ControlPlane, Upgrade, Wanted

TRIAL, ORIGIN = "trial", "origin"


def _control_plane(wanted: Wanted, node_state: NodeState, record: Record) -> ControlPlane | None:
    upgrade, config = record.upgrade, node_state.config
    if wanted.upgrade is None:
        # The upgrade has moved on without a server whose join was unfinished.
        first = NodeConfig.first(record, node_state.node, {})
        is_late = upgrade.phase and not node_state.identity.complete
        return ControlPlane(first.versions.kubernetes, first.emulated) if is_late else None
    if wanted.upgrade.component == TRIAL:
        return ControlPlane(wanted.upgrade.version, record.versions.kubernetes)
    # A restart of etcd restarts the API server too, so one turn does both.
    if wanted.upgrade.component == "etcd" and upgrade.phase == FINISHING and config.emulated:
        return ControlPlane(config.versions.kubernetes)
    return None


def fitted(wanted: Wanted, node_state: NodeState, record: Record) -> Wanted:
    if wanted.upgrade and wanted.upgrade.component == ORIGIN:
        origin = record.upgrade.origin
        etcd = (origin.etcd if node_state.node.has_etcd else "") or node_state.config.versions.etcd
        return replace(wanted, upgrade=Upgrade("etcd", etcd), control_plane=ControlPlane(wanted.upgrade.version))
    return replace(wanted, control_plane=_control_plane(wanted, node_state, record))


def require_allowed(wanted: Wanted, record: Record) -> None:
    """Another run may have moved the upgrade on since this one was planned."""
    asked, upgrade = wanted.upgrade, record.upgrade
    if asked is None or asked.component not in (TRIAL, ORIGIN, "control_plane"):
        return
    if asked.component == TRIAL:
        is_allowed = upgrade.is_on_trial and asked.version == upgrade.target.kubernetes
    elif asked.component == ORIGIN:
        is_allowed = upgrade.phase in (RETURNING, RETURNED) and asked.version == upgrade.origin.kubernetes
    else:
        is_bound = upgrade.is_under_way or upgrade.is_past_return
        is_allowed = not is_bound or minor(asked.version) == minor(record.of_snapshot().versions.kubernetes)
    if not is_allowed:
        raise KeelError.unchanged(
            f"The cluster's upgrade is in the phase {upgrade.phase or 'none'}, in which this control plane "
            f"cannot move to {asked.version}.",
            "Run status, which names the next command.",
        )


def kept_from(host: Host, previous: Revision) -> str:
    """Returns a sentence if the earlier revision has binaries that the end of the trial has ruled out."""
    now = node_files.require(host)
    upgrade = now.trust.upgrade
    if not (now.node.has_control_plane and upgrade.began and upgrade.is_minor and upgrade.is_past_return):
        return ""
    if minor(replace(now, files=previous.files).config.versions.kubernetes) == minor(upgrade.target.kubernetes):
        return ""
    version = now.config.versions.kubernetes
    return f"Kubernetes stays at {version}, as its trial is over. {way_back.only_snapshot(upgrade)}\n"
