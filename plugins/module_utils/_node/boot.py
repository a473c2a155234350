"""Runs before a node's other services, from its disk alone. They wait for it, so it imports only what it needs."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable

from .._core import layout
from .._core.components import registry_logins
from .._core.components.services import containerd
from .._core.distributions import supported
from .._core.errors import KeelError
from .._host.host import Host
from .._host.linux import files, runtime, runtime_copies
from .._host.store import node_files, node_lock, revisions
from .._host.store.node_files import NodeState
from .._steps.node import kubelet_tunables, pod_resolvers, power_cut

_LOG = logging.getLogger(__name__)


def _is_due(host: Host, node_state: NodeState) -> bool:
    from .._core.pki import node_certificates

    return bool(node_certificates.due(node_state.node, node_state.trust, node_state.files, host.clock.now()))


def _reissue(host: Host) -> None:
    from .._steps import fetching
    from .._steps.node import target

    # Whoever holds the lock is waiting for this service, and renews the certificates.
    with contextlib.suppress(node_lock.NodeBusyError), node_lock.held(host, seconds=0):
        node_state = node_files.require(host)
        revisions.switch(host, target.of_server(host, node_state, fetching.cached(node_state)).files)
        host.systemd.reload_definitions()
        _LOG.info("Reissued this server's certificates from its cached CAs")


def _recover(repair: Callable[[], list[str]]) -> None:
    """A repair that fails must not keep the service from trying to start."""
    try:
        for done in repair():
            _LOG.warning("%s", done)
    except (KeelError, OSError) as error:
        _LOG.warning("%s", error)


def _config_file(host: Host) -> str:
    """Tells whether this containerd is too old to do without passwords in its configuration."""
    if not host.disk.exists(layout.current(containerd.OLD_CONFIG_FILE)):
        return containerd.CONFIG_FILE
    family, version = supported.family_of(host.system.name()), ""
    if family and runtime.folders(host.disk)[0] == containerd.COPIES:
        version = host.packages.installed(family, ["containerd"]).get("containerd", "")
    return containerd.CONFIG_FILE if registry_logins.suffice_for(version) else containerd.OLD_CONFIG_FILE


def _ready_programs(host: Host) -> list[str]:
    try:
        runtime_copies.refresh(host.disk)
    finally:
        runtime_copies.forget_shims(host.disk)
    runtime_copies.offer_ctr(host.disk)
    return []


def before_containerd(host: Host) -> None:
    """A drop-in that cannot be read is left out, so that the node still boots."""
    disk = host.disk
    for problem in runtime.drop_ins(disk)[1]:
        _LOG.warning("Left out: %s", problem)
    earlier, config = disk.read(layout.CONTAINERD_CONFIG), runtime.merged_config(disk, _config_file(host))
    _recover(lambda: _ready_programs(host))
    # An earlier release wrote no such file.
    had_run = bool(earlier) or disk.exists(layout.CONTAINERD_STATE)
    if had_run and runtime.root_in(earlier) != runtime.root_in(config):
        _LOG.warning("The data directory is now %s; ending the containers of the old one", runtime.root_in(config))
        host.containers.end_orphans()
    files.write(disk, layout.CONTAINERD_CONFIG, config)
    _recover(lambda: power_cut.before_containerd(host, runtime.root_in(config)))
    host.containers.gather_strays()


def before_etcd(host: Host) -> None:
    from .._host.etcd import etcd_start

    if etcd_start.has_lost_data(host, node_files.require(host).identity):
        raise KeelError(etcd_start.LOST)
    if not host.disk.exists(layout.ETCD_CRL):
        from .._steps.revocation import lists

        lists.before_etcd(host)


def before_api_server(host: Host) -> None:
    """Returns only once the datastore has told what is revoked."""
    from .._core.rules.membership import NotYetError
    from .._steps.revocation import lists

    said = ""
    while True:
        try:
            return lists.before_api_server(host)
        except NotYetError as error:
            if str(error) != said:
                _LOG.warning("%s", said := str(error))
        host.clock.sleep(0.3)


def before_kubelet(host: Host) -> None:
    _recover(lambda: power_cut.before_kubelet(host))
    _recover(lambda: kubelet_tunables.ensure(host))
    # Kubelet must start also on a node whose state is damaged. The sync service writes the file once that is mended.
    with contextlib.suppress(KeelError, OSError):
        pod_resolvers.refresh(host, node_files.require(host))


def _close_network(host: Host, node_state: NodeState) -> list[str]:
    """The host forwards from now on, and the sync service starts later."""
    from .._steps.network.firewall import Firewall

    Firewall(host, node_state.node, node_state.trust.settings).change()
    return []


def main(host: Host) -> None:
    node_state = node_files.require(host)
    if node_state.node.runs_pods:
        host.containers.prepare_kernel(node_state.trust.settings.families)
    if node_state.node.runs_pods and node_state.trust.settings.cni == "builtin":
        _recover(lambda: _close_network(host, node_state))
    if node_state.node.is_server and _is_due(host, node_state):
        _reissue(host)
