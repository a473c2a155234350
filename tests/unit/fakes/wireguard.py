"""A WireGuard device. Two of them shake hands if each has the other's key, and the port is open both ways."""

import base64
import functools

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.wireguard import Device
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey


@functools.lru_cache(256)
def _public(private):
    key = X25519PrivateKey.from_private_bytes(base64.b64decode(private)).public_key()
    return base64.b64encode(key.public_bytes_raw()).decode()


class FakeWireGuard:
    def __init__(self, machine):
        self._machine, self.is_installed, self.greets = machine, True, False
        self.take_down()

    def take_down(self):
        self.index, self.key, self.port, self.peers = 0, "", 0, {}

    def identity(self):
        return self.index

    def bring_up(self, ip, own_ranges, pod_ranges):
        if not self.is_installed:
            raise KeelError("the package wireguard-tools is missing")
        self.index = self.index or self._machine.world.new_id()

    def is_routed(self, pod_ranges):
        return bool(self.index)

    def shakes_hands(self, other):
        here, there = self._machine, other.host.wireguard
        is_open = here.reaches(other, there.port) and other.reaches(here, self.port)
        return is_open and self.key in there.peers and there.key in self.peers

    def show(self):
        world = self._machine.world
        # Without traffic, a handshake happens only if one of the two keeps the other alive.
        reached = [each.host.wireguard for each in world.machines.values() if self.shakes_hands(each)]
        shaken = {each.key for each in reached if self.peers[each.key].keeps_alive or each.peers[self.key].keeps_alive}
        return Device(self.key, self.port, dict(self.peers), {key: world.now * (key in shaken) for key in self.peers})

    def set_key(self, private_key):
        self.key = _public(private_key)

    def set_port(self, port):
        self.port = port

    def set_peers(self, changed, removed):
        self.peers = {key: each for key, each in {**self.peers, **changed}.items() if key not in removed}

    def nudge(self, addresses):
        pass

    def greet(self, node_ips):
        here, self.greets = self._machine, True
        others = (each for each in map(here.world.at, node_ips) if each and each.host.wireguard.greets)
        return {each.ip for each in others if each.reaches(here, here.host.pod_network.port)}
