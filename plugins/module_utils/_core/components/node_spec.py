"""Everything that a node's units and configuration are made from."""

from __future__ import annotations

from dataclasses import dataclass

from .. import ips, layout
from ..model.record import Record
from ..model.state import NodeConfig, Peer, ServerList


@dataclass(frozen=True)
class HostFacts:
    in_container: bool = False
    # The network device that carries the node's address in the family of the virtual one.
    device: str = ""
    # Where links lead our directories to places that the services' sandbox would hide or make read-only.
    shielded: tuple[str, ...] = ()
    logs_are_linked: bool = False
    # Rounded, so that another kernel changes no setting.
    memory_gib: int = 0
    # Those of the host's resolv.conf that name domains.
    search_lines: tuple[str, ...] = ()
    # Where the host's own containerd is, if it has one.
    containerd_folder: str = "/usr/bin"


@dataclass(frozen=True)
class NodeSpec:
    node: Peer
    config: NodeConfig
    record: Record
    server_list: ServerList
    facts: HostFacts
    # Empty on an agent.
    sealed: str = ""

    @property
    def metrics_ip(self) -> str:
        """Where a component that is checked on loopback listens."""
        everywhere = "::" if ips.family(self.node.ip) == 6 else "0.0.0.0"
        return everywhere if self.record.settings.monitoring else layout.LOOPBACK

    @property
    def cluster_ip(self) -> str:
        """The node's address in the cluster's first family."""
        return ips.of_family(self.node.ips, self.record.settings.families[0])
