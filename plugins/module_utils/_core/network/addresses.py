"""Notes which pod has each of a node's addresses, and hands them out so that a new pod inherits no old rule.

Other nodes know a pod by its address. So a pod gets its own back, and an address that is given up is the last to be
used again.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ..errors import KeelError

REST_SECONDS = 30
# The pod that a node's check starts has this in place of a UID.
TRIAL = "trial"
_MOST_REMEMBERED = 1024
# A pod whose sandbox is made again needs no server if its rules are still there.
_MOST_ASKED_FOR = 100


@dataclass(frozen=True)
class Holder:
    uid: str
    namespace: str
    sandbox: str
    # These are the pod's device on the bridge, the MAC address at its other end, and its network namespace's path.
    port: str = ""
    mac: str = ""
    netns: str = ""
    # The time is 0 while the pod has the address.
    released: int = 0


@dataclass(frozen=True)
class Book:
    KIND = "pod-addresses"

    holders: dict[str, Holder] = field(default_factory=dict)

    @property
    def live(self) -> dict[str, Holder]:
        return {address: each for address, each in self.holders.items() if not each.released}

    def _released(self) -> list[str]:
        """The address that was given up first comes first."""
        found = (address for address, each in self.holders.items() if each.released)
        return sorted(found, key=lambda address: self.holders[address].released)

    def pods(self) -> dict[str, str]:
        """Maps the UID of each pod that needs rules to its namespace."""
        recent = (self.holders[address] for address in self._released()[-_MOST_ASKED_FOR:])
        return {each.uid: each.namespace for each in (*recent, *self.live.values()) if each.uid != TRIAL}

    def given(self, addresses: Collection[str], holder: Holder) -> Book:
        forgotten = set(self._released()[:-_MOST_REMEMBERED])
        kept = {address: each for address, each in self.holders.items() if address not in forgotten}
        return Book({**kept, **dict.fromkeys(addresses, holder)})

    def settled(self, leases: Mapping[str, str], starting: Collection[str], now: int) -> Book:
        """`leases` maps addresses to sandboxes. A sandbox that is `starting` has no lease yet."""

        def released(address: str, holder: Holder) -> int:
            is_held = leases.get(address) == holder.sandbox or holder.sandbox in starting
            return 0 if is_held and not holder.released else min(holder.released or now, now)

        return Book(
            {address: replace(each, released=released(address, each)) for address, each in self.holders.items()}
        )

    def choose(self, cidr: str, uid: str, leases: Collection[str], taken: Mapping[str, str], now: float) -> str:
        """`taken` maps the addresses that the API has for pods to their UIDs."""
        network = ipaddress.ip_network(cidr)

        def is_free(address: str) -> bool:
            return address not in leases and taken.get(address, uid) == uid

        released = [each for each in self._released() if is_free(each) and ipaddress.ip_address(each) in network]
        # The first two addresses are the node's, and the last is for broadcasts.
        every = (str(network[number]) for number in range(2, network.num_addresses - 1))
        choices = (
            (each for each in reversed(released) if self.holders[each].uid == uid),
            (each for each in every if each not in self.holders and is_free(each)),
            (each for each in released if now - self.holders[each].released >= REST_SECONDS),
        )
        if found := next((each for choice in choices for each in choice), ""):
            return found
        raise KeelError(f"every address of {cidr} is in use, or was within the last {REST_SECONDS} s")
