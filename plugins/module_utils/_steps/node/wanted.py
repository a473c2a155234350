from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from ..._core import ips
from ..._core.errors import KeelError
from ..._core.model import settings
from ..._core.model.state import Peer
from ..._host.host import Host
from ..._host.remote import s3


@dataclass(frozen=True)
class Upgrade:
    # It is `etcd`, `trial`, `origin`, `control_plane` or `kubelet`.
    component: str
    version: str
    # With `kubelet`, these variables move containerd, runc and the pause image too.
    runtime: dict[str, Any] | None = None


@dataclass(frozen=True)
class ControlPlane:
    version: str
    emulates: str = ""


@dataclass(frozen=True)
class Wanted:
    # The settings are normalised. None keeps the node's saved settings.
    settings: dict[str, Any] | None = field(default=None, repr=False)
    roles: tuple[str, ...] = ()
    s3_keys: s3.Keys = field(default_factory=s3.Keys)
    # This node package renders the files. The default is the installed one.
    package: str = ""
    upgrade: Upgrade | None = None
    renew: bool = False
    # The phase of the cluster's upgrade decides this.
    control_plane: ControlPlane | None = None

    @property
    def stated(self) -> dict[str, Any]:
        return self.settings or {}

    @property
    def join_urls(self) -> tuple[str, ...]:
        return tuple(self.stated.get("join_url", ()))

    def at_address(self, host: Host, node: Peer) -> Peer:
        """The node keeps a second address that the settings do not mention, for as long as the host has that."""
        asked = settings.stated_ips(self.stated)
        kept = [ip for ip in node.ips[1:] if host.system.device_of(ip) and not ips.of_family(asked, ips.family(ip))]
        return node.at([*asked, *kept]) if asked else node

    def check_same_node(self, node: Peer) -> None:
        stated = settings.stated_ips(self.stated)
        asked = replace(node, name=self.stated.get("node_name", node.name), roles=self.roles or node.roles)
        asked = asked if stated == node.ips[: len(stated)] else asked.at(stated)
        if asked != node:
            raise KeelError.unchanged(
                f"This host joined as {node.description}, and cannot become {asked.description}.",
                "Run site, which follows an address or roles. For another name, take it out with remove_node first.",
            )
