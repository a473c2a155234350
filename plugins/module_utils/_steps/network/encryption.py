"""Keeps a node's WireGuard device, its key and its peers."""

from __future__ import annotations

from collections.abc import Callable

from ..._core.errors import KeelError
from ..._core.network import keys, tunnels
from ..._core.network.tunnels import PLAIN, Nodes, Notice, Tunnel, WirePeer
from ..._host.host import Host
from ..._host.store.node_files import NodeState

# Peers get this long to learn a key before it is used.
_NOTICE_SECONDS = 2
# WireGuard uses a session for this long.
_SESSION_SECONDS = 180
# Listing the peers takes a program, so what someone else has done to them is found only this often.
_CHECK_SECONDS = 15


class Encryption:
    def __init__(self, host: Host, node_state: Callable[[], NodeState]) -> None:
        self._host, self._device, self._node_state = host, host.wireguard, node_state
        # The device was set up for this. It is empty if that is yet to be done, and None if there is no device.
        self._set_up: tuple[object, ...] | None = ()
        self._key = self._fault = ""
        self._peers: dict[str, WirePeer] = {}
        self._others: Nodes = {}
        self._announced: tuple[str, float] = ("", 0)
        self._check_at = 0.0

    def _pair(self) -> keys.Pair:
        return keys.of(self._node_state().files)

    def _position(self, tunnel: Tunnel) -> tuple[object, ...]:
        return self._device.identity(), tunnel.ranges, self._node_state().trust.settings.wireguard_port

    def _nudge(self) -> None:
        self._device.nudge(each.gateways[0] for each in self._others.values() if each.notice.key)

    def _bring_up(self, tunnel: Tunnel) -> None:
        """A key that is in use stays until the peers know the next."""
        node_state = self._node_state()
        self._device.bring_up(node_state.node.ip, tunnel.ranges, node_state.trust.settings.pod_cidr)
        found = self._device.show()
        if found.port != node_state.trust.settings.wireguard_port:
            self._device.set_port(node_state.trust.settings.wireguard_port)
        if not found.key:
            self._device.set_key(self._pair().private)
        self._key, self._peers = found.key or self._pair().public, dict(found.peers)

    def follow(self, tunnel: Tunnel, others: Nodes) -> None:
        """A host that cannot encrypt says so in its notice, and tries again at the next check."""
        self._others, is_new = others, self._set_up != self._position(tunnel)
        if self._fault:
            return
        try:
            if is_new:
                self._bring_up(tunnel)
            wanted = tunnels.peers(others, (self._key, self._pair().public), keep_alive=tunnel.uses == PLAIN)
            changed = {key: each for key, each in wanted.items() if self._peers.get(key) != each}
            if changed or set(self._peers) - set(wanted):
                self._device.set_peers(changed, set(self._peers) - set(wanted))
            self._peers, self._set_up = wanted, self._position(tunnel)
        except KeelError as error:
            self._set_up, self._fault = (), str(error)
        if is_new and not self._fault:
            self._nudge()

    def end(self) -> None:
        if self._set_up is not None:
            self._device.take_down()
        self._set_up, self._key, self._fault, self._peers = None, "", "", {}

    def check(self) -> bool:
        """Returns whether the device is not as it was left. The next `follow` then sets it up again."""
        now, was_up = self._host.clock.monotonic(), bool(self._set_up)
        is_whole = not self._set_up or self._set_up[0] == self._device.identity()
        if now >= self._check_at:
            self._check_at, self._fault = now + _CHECK_SECONDS, ""
            if was_up and is_whole:
                found, pods = self._device.show(), self._node_state().trust.settings.pod_cidr
                # A peer's endpoint follows the address that its packets come from.
                ranges = [{key: each.ranges for key, each in peers.items()} for peers in (found.peers, self._peers)]
                is_whole = found.key == self._key and ranges[0] == ranges[1] and self._device.is_routed(pods)
        self._set_up = self._set_up if is_whole else ()
        return not is_whole

    def unshaken(self, others: Nodes) -> list[str]:
        times = self._device.show().handshakes if self._set_up else {}
        recent = {key for key, moment in times.items() if self._host.clock.now() - moment < _SESSION_SECONDS}
        return [name for name, each in sorted(others.items()) if each.notice.key not in recent]

    def offer(self) -> Notice:
        """Returns this part of the node's notice. A new key is announced first, and published a moment later."""
        if not self._key:
            return Notice(fault=self._fault[:300])
        newest, port = self._pair().public, self._node_state().trust.settings.wireguard_port
        is_known = self._announced[0] == newest and self._host.clock.monotonic() >= self._announced[1]
        key = newest if is_known else self._key
        return Notice(key=key, next_key="" if key == newest else newest, port=port, fault=self._fault[:300])

    def published(self, notice: Notice) -> None:
        """The key changes only now, so a node that cannot reach the API goes on with the one that its peers know."""
        if notice.next_key and notice.next_key != self._announced[0]:
            self._announced = notice.next_key, self._host.clock.monotonic() + _NOTICE_SECONDS
        if self._key and notice.key == (pair := self._pair()).public != self._key:
            self._device.set_key(pair.private)
            self._key = pair.public
            self._nudge()
