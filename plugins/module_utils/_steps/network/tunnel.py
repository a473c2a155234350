"""Keeps a node's tunnels and routes to the other nodes, and says on its Node how far it is."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from dataclasses import replace

from ..._core import ips, layout
from ..._core.errors import KeelError
from ..._core.model.stored_settings import ClusterSettings
from ..._core.network import tunnels
from ..._core.network.tunnels import ENCRYPTED, PLAIN, NodeRoute, Nodes, Notice, Tunnel
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.store.node_files import NodeState
from .encryption import Encryption
from .firewall import Firewall

# A greeting over VXLAN counts for this long.
_GREETING_SECONDS = 10


class Tunnels:
    """One job reports the Nodes, another asks for repairs, and a third takes the turns."""

    def __init__(self, host: Host, firewall: Firewall, node_state: Callable[[], NodeState]) -> None:
        self._host, self._firewall, self._node_state, self._node = host, firewall, node_state, node_state().node
        self._encryption, self._lock = Encryption(host, node_state), threading.RLock()
        # These are the Nodes as they were last seen.
        self._own = NodeRoute()
        self._others: Nodes = {}
        self._applied: tuple[object, ...] = ()
        self._routed: object = ()
        self._greeted: dict[str, float] = {}
        self._reached = ""

    @property
    def own_ranges(self) -> tuple[str, ...]:
        """This is empty until the API has told this node's ranges."""
        return self._own.ranges

    @property
    def _settings(self) -> ClusterSettings:
        return self._node_state().trust.settings

    @property
    def _wants(self) -> str:
        return tunnels.wanted(self._settings.pod_encryption)

    def _routes(self) -> dict[str, str]:
        return {cidr: each.ip for each in self._others.values() for cidr in each.ranges}

    def _next(self) -> Tunnel:
        before, wants, others = self._firewall.facts.tunnel, self._wants, self._others
        uses = before.uses or tunnels.first_use(wants, others, is_new=not self._host.disk.exists(layout.CNI_CONFIG))
        if uses != wants and tunnels.may_switch(wants, self._reached, others):
            uses = wants
        return Tunnel(
            uses,
            tunnels.is_sealed(before.is_sealed, wants, uses, others),
            self._own.ranges,
            tuple(sorted({self._node.ip, *(each.ip for each in others.values())})),
            tuple(sorted(gateway for each in (self._own, *others.values()) for gateway in each.gateways)),
        )

    def _apply(self, *, anew: bool = False) -> None:
        """The rules come first, so that no device is ever open."""
        tunnel, settings, network = self._next(), self._settings, self._host.pod_network
        self._firewall.change(tunnel=tunnel, settings=settings)
        has_wireguard = tunnels.needs_wireguard(self._wants, tunnel.uses, self._others)
        device = (tunnel.ranges, settings.vxlan_port, tunnel.uses)
        if is_new := anew or device != self._applied:
            self._applied = self._routed = ()
            network.bring_up(self._node.ip, tunnel.ranges, settings, encrypted=tunnel.uses == ENCRYPTED)
            self._applied = device
        if has_wireguard:
            self._encryption.follow(tunnel, self._others)
        if (routes := self._routes()) != self._routed:
            network.route(routes, plain=tunnel.uses == PLAIN)
            self._routed = routes
        if is_new:
            self._fit()
        if not has_wireguard:
            self._encryption.end()

    def _fit(self) -> None:
        """All nodes change the MTU together with the tunnel, since IPv6 drops a fragment that is too large."""
        self._host.pod_guard.fit(self._firewall.facts.holders.values(), self._host.pod_network.pod_mtu())

    def follow(self, nodes: Nodes) -> None:
        with self._lock:
            family, own = ips.family(self._node.ip), nodes.get(self._node.name, NodeRoute())
            # A node whose Node is gone keeps its network, and no other node takes its traffic.
            if own.ranges:
                others = tunnels.taking_part(nodes).items()
                self._others = {
                    name: each for name, each in others if each is not own and ips.family(each.ip) == family
                }
                self._own = own
                self._apply()

    def _fault(self) -> str:
        network = self._host.pod_network
        if fault := network.device_fault():
            return fault
        if network.lacks_addresses(self.own_ranges):
            return "addresses are missing"
        is_routed = network.is_routed(self._routes(), plain=self._firewall.facts.tunnel.uses == PLAIN)
        return "" if is_routed else "routes are missing"

    def repair(self) -> str:
        """Goes by the Nodes as they were last seen, and returns what was wrong, for the log."""
        with self._lock:
            if not self.own_ranges:
                return ""
            if fault := self._fault():
                self._apply(anew=True)
            self._fit()
            return fault

    def _unreached(self, uses: str) -> list[str]:
        """Returns the nodes that this one has not reached the way that it wants, while it still uses the other."""
        now, others = self._host.clock.monotonic(), self._others
        if self._wants == ENCRYPTED:
            return self._encryption.unshaken(others) if uses == PLAIN else []
        if tunnels.needs_wireguard(PLAIN, uses, others):
            self._greeted.update(dict.fromkeys(self._host.wireguard.greet([each.ip for each in others.values()]), now))
        heard = {ip for ip, moment in self._greeted.items() if now - moment < _GREETING_SECONDS}
        return [name for name, each in sorted(others.items()) if each.ip not in heard and uses == ENCRYPTED]

    def _notice(self) -> Notice:
        uses = self._firewall.facts.tunnel.uses
        unreached, offered = self._unreached(uses), self._encryption.offer()
        is_ready = uses != self._wants and not unreached and not (self._wants == ENCRYPTED and offered.fault)
        self._reached = tunnels.roll([self._node.name, *self._others]) if is_ready else ""
        if is_ready:
            self._apply()
        uses = self._firewall.facts.tunnel.uses
        if uses == self._wants:
            self._reached, unreached = "", []
        named = tuple(unreached[: tunnels.MOST_NAMED])
        return replace(offered, wants=self._wants, uses=uses, reached=self._reached, unreached=named)

    def turn(self) -> bool:
        """Returns whether the WireGuard device had to be repaired."""
        with self._lock:
            if not self.own_ranges:
                return False
            was_damaged = self._encryption.check()
            self._apply()
            notice = self._notice()
        # A request may take long, and a node that goes meanwhile must lose its peers at once.
        if notice != self._own.notice:
            with contextlib.suppress(kube.RejectedError) if self._own.notice.is_revoked else contextlib.nullcontext():
                path, api = f"{kube.NODES}/{self._node.name}", self._host.kube.as_kubelet()
                if api.send("PATCH", path, tunnels.patch(notice), "merge-patch+json", seconds=5) is None:
                    raise KeelError("the cluster has no Node for this host")
        with self._lock:
            self._encryption.published(notice)
        return was_damaged
