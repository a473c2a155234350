"""These checks find what the host's own updates and network tools do to a node."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core import layout
from ..._core.components import units
from ..._core.model.findings import Finding, Kind
from ..._core.prose import first_few
from ..._host.host import Host
from ..._host.linux import limits
from ..._host.store.node_files import NodeState


def virtual_address(host: Host, node_state: NodeState) -> Iterator[Finding]:
    """Only the hosts that may hold the address are sure to share a network with it."""
    vip = node_state.trust.settings.api_vip if node_state.node.has_control_plane else ""
    # The address may be on its way to another server.
    if vip and not any(host.network.is_open(vip, layout.API_PORT) for _ in range(2)):
        yield Kind.VIP_SILENT.of(ip=vip)


def kernel_limits(host: Host, node_state: NodeState) -> Iterator[Finding]:
    for name, value in host.pod_network.low_limits().items() if node_state.node.runs_pods else ():
        yield Kind.LOW_LIMIT.of(name=name, value=value, least=limits.LEAST[name])


def updates(host: Host, node_state: NodeState) -> Iterator[Finding]:
    names = (*units.names(node_state.node, node_state.trust.settings), units.WIREGUARD)
    if outdated := host.systemd.outdated([units.service(name) for name in names]):
        replaced = sorted({path for paths in outdated.values() for path in paths})
        yield Kind.OUTDATED.of(path=first_few(replaced, 1), units=", ".join(outdated))
