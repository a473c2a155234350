"""Survey this host. It reads only, and needs only the standard library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._core import layout
from ..._core.components import needs, units
from ..._core.distributions import supported
from ..._core.model import roles, state, tokens
from ..._core.model.findings import Finding, Kind
from ..._core.model.survey import Installed, Membership, Survey
from ..._core.policy.rules import Rules
from ..._core.rules import dropped_settings
from ..._host.host import Host
from ..._host.linux import past, pod_volumes, runtime
from ..._host.remote import health
from ..._host.store import node_files, programs, revisions, snapshots
from ..._host.store.node_files import NodeState
from ..adoption import survey as adoption
from ..backups import ledger
from ..network import firewall
from . import defaults, node_data, salvage
from .salvage import Salvaged


def basics(host: Host) -> Survey:
    system = host.system
    return Survey(system.hostname(), system.name(), system.architecture(), host.disk.exists("/run/systemd/system"))


def _installed(host: Host) -> Installed:
    family = supported.family_of(host.system.name())
    packages = host.packages.installed(family, (*needs.EVERY_PACKAGE, *family.more_packages)) if family else {}
    return Installed(
        tuple(sorted(packages)),
        tuple(sorted(programs.whole(host.disk))),
        host.disk.link_target(layout.COMMAND),
        packages.get("containerd", ""),
        lacks_plugins=bool(programs.unlinked_plugins(host.disk)),
        absent=host.packages.absent(),
        has_stray_runtime=runtime.has_stray_unit(host.disk),
    )


def _broken(host: Host, node: Salvaged | None, wanted_roles: Sequence[str]) -> dict[str, str]:
    """A node's libraries have worked when it joined, so they are tried only after an update or for a new role."""
    own = node.identity.node.roles if node else ()
    worked_at = node_data.joined_at(host.disk) if node and set(wanted_roles) <= set(own) else 0
    return host.packages.broken(needs.packages({*own, *wanted_roles}, {}), worked_at) if own or wanted_roles else {}


def _with_broken(membership: Membership, broken: Mapping[str, str]) -> Membership:
    """A server that cannot use its libraries must not be asked for the cluster."""
    found = tuple(Kind.BROKEN_LIBRARY.of(package=name, fault=fault) for name, fault in broken.items())
    return replace(membership, findings=(*found, *membership.findings), serving=membership.serving and not found)


def _membership(host: Host, node_state: NodeState, offered_tokens: Sequence[str]) -> Membership:
    trust, node, identity = node_state.trust, node_state.node, node_state.identity
    offered = [token.secret for token in map(tokens.parse, offered_tokens) if token.role == "server"]
    known = any(tokens.matches(secret, tokens.digest(saved)) for secret in offered for saved in node_state.tokens)
    rules = (firewall.saved(host, Rules, layout.POD_RULES) if node.is_server else None) or Rules()
    return Membership(
        cluster_id=identity.cluster_id,
        cluster_name=trust.name,
        node=node,
        origin=identity.origin,
        complete=identity.complete,
        epoch=trust.epoch,
        generation=trust.generation,
        pin=trust.pin,
        rotation_phase=trust.rotation.phase,
        settings=trust.settings,
        versions=trust.versions,
        running=node_state.config.versions,
        kubelet_version=node_state.config.kubelet_version,
        has_carried_settings=bool(node_state.config.adopted),
        emulated=node_state.config.emulated,
        upgrade=trust.upgrade,
        on_trial=revisions.is_unverified(host),
        servers=node_state.server_list.servers,
        serving=node.is_server and health.is_healthy(host, units.DATASTORE if node.has_etcd else units.APISERVER),
        wrong_token=node.is_server and bool(offered) and not known,
        runtime=node_state.config.settings.runtime,
        customised=dropped_settings.customised(node, node_state.config, trust),
        unadopted=dropped_settings.unadopted(node, node_state.config, trust),
        line=trust.line,
        copied=ledger.copies(host, node_state).newest if node_state.config.settings.s3_url else 0,
        proved=ledger.proof(host).proved,
        service_ranges=tuple(each for each in rules.service_ranges if each not in trust.settings.service_cidr),
    )


def _salvaged_membership(
    host: Host, found: Salvaged, offered_tokens: Sequence[str], *, with_checks: bool
) -> Membership:
    identity, node_state = found.identity, found.node_state
    findings: tuple[Finding, ...] = (Kind.DAMAGED_STATE.of(damage=found.damage),) if found.damage else ()
    if node_state is None:
        membership = Membership(identity.cluster_id, node=identity.node, origin=state.JOINED, epoch=identity.epoch)
        return replace(membership, findings=findings, damage=found.damage)
    if with_checks and not found.damage:
        # A blank host compiles what it imports.
        from . import checks

        findings = checks.findings(host, node_state)
    return replace(_membership(host, node_state, offered_tokens), findings=findings, damage=found.damage)


def survey(
    host: Host,
    offered_tokens: Sequence[str],
    *,
    with_checks: bool = False,
    with_kubeadm: bool = False,
    settings: Mapping[str, Any] | None = None,
    wanted_roles: Sequence[str] = (),
) -> Survey:
    node, system = salvage.examine(host), host.system
    broken = _broken(host, node, wanted_roles)
    found = replace(basics(host), addresses=system.addresses(), installed=replace(_installed(host), broken=broken))
    if node is None:
        listeners = system.listeners(needs.ports(roles.ALL))
        found = replace(found, routes=system.routes(), listeners=listeners, rivals=system.conflicting_runtimes())
        found = replace(found, obstacles=past.of_blank_host(host), versions=defaults.versions(host, settings or {}))
        # Another run may have made it a node meanwhile, and what listens is then ours.
        node = salvage.examine(host)
    if node is not None:
        membership = _salvaged_membership(host, node, offered_tokens, with_checks=with_checks and not broken)
        found = replace(found, membership=_with_broken(membership, broken), obstacles=past.of_any_host(host))
    found = adoption.added(host, found, node, inspects=with_kubeadm and not broken)
    marker = node_files.restore_marker(host)
    return replace(
        found,
        time=int(host.clock.now()),
        cgroup_v2=host.disk.exists("/sys/fs/cgroup/cgroup.controllers"),
        snapshots={Path(each.place).name: each.taken for each in snapshots.listed(host.disk)},
        has_snapshots=bool(snapshots.stored(host.disk)),
        restore=marker.state if marker else "",
        firewall=host.firewall.kind(),
        filled_volumes=pod_volumes.filled(host.disk),
    )
