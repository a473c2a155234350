"""Keeps a node's tables in step with what it knows, and keeps what it knows on its disk."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ..._core import formats, layout
from ..._core.errors import KeelError
from ..._core.model.state import Peer
from ..._core.model.stored_settings import ClusterSettings
from ..._core.network import guard
from ..._core.network.addresses import TRIAL, Book, Holder
from ..._core.network.guard import Facts
from ..._core.network.tables import Tables
from ..._core.network.tunnels import Tunnel
from ..._core.policy.rules import Rules
from ..._host.host import Host
from ..._host.linux import files

T = TypeVar("T")

# A sandbox gets this long from asking for its addresses to having them.
_STARTING_SECONDS = 120


def saved(host: Host, kind: type[T], path: str) -> T | None:
    """Returns None if there is no such file. A damaged one reads as empty, which for rules means closed."""
    if not host.disk.exists(path):
        return None
    try:
        return formats.loads(kind, host.disk.read(path), path)
    except KeelError:
        return kind()


class Firewall:
    def __init__(self, host: Host, node: Peer, settings: ClusterSettings) -> None:
        self._host, self._node = host, node
        # Whoever reads the book in order to change it holds this too.
        self.lock = threading.RLock()
        self.book = saved(host, Book, layout.POD_ADDRESSES) or Book()
        tunnel, rules = saved(host, Tunnel, layout.POD_TUNNEL), saved(host, Rules, layout.POD_RULES)
        self.facts = Facts(node.ip, settings, tunnel=tunnel or Tunnel(), rules=rules, holders=self.book.live)
        self._on_disk = self._lasting()
        self._starting: dict[str, float] = {}
        self._written: Tables = {}
        # At this generation of nftables, the tables were known to be whole.
        self._generation: int | None = None
        self._written_for: Facts | None = None

    def _lasting(self) -> dict[str, object]:
        return {
            layout.POD_ADDRESSES: self.book,
            layout.POD_TUNNEL: self.facts.tunnel,
            layout.POD_RULES: self.facts.rules,
        }

    def _save(self) -> None:
        """A full disk must not keep new rules from holding. The next turn tries again."""
        for path, value in self._lasting().items():
            if value != self._on_disk[path]:
                with contextlib.suppress(OSError):
                    files.write(self._host.disk, path, formats.dumps(value))
                    self._on_disk[path] = value

    def _write(self) -> None:
        kernel, wanted = self._host.pod_guard, guard.tables(self.facts)
        if wanted != self._written:
            old, self._written, before = self._written, {}, kernel.generation()
            try:
                kernel.write(old, wanted)
            except KeelError:
                # Someone else has changed the tables, so a list of changes does not fit them.
                kernel.write(old := {}, wanted)
            # Any other transaction meanwhile leaves the number at odds with the kernel's, and leads to a look.
            self._written, self._generation = wanted, before + 1 if before == self._generation or not old else None
        self._written_for = self.facts

    def settle(self) -> None:
        """Notes which addresses were given up, and takes in the pods that started without our plugin."""
        kernel, now = self._host.pod_guard, self._host.clock.monotonic()
        with self.lock:
            self._starting = {sandbox: until for sandbox, until in self._starting.items() if now < until}
            leases = kernel.leases()
            self.book = self.book.settled(leases, self._starting, int(self._host.clock.now()))
            known = {address: each.sandbox for address, each in self.book.live.items() if each.port}
            for address, sandbox in leases.items():
                if known.get(address) != sandbox and (found := kernel.recorded(sandbox)):
                    self.book = self.book.given([address], found)

    def give_up(self, uid: str) -> None:
        """A pod that asks again has failed to start. Its tries must not each hold an address."""
        with self.lock:
            for holder in (each for each in self.book.live.values() if each.uid == uid != TRIAL):
                self._starting.pop(holder.sandbox, None)
            self.settle()

    def _look_at_host(self) -> None:
        self.settle()
        forwarding = self._host.pod_guard.forwarding(self.facts.settings.families, self._node.ips)
        self.facts = replace(self.facts, forwarding=forwarding)

    def change(self, **facts: Any) -> None:
        with self.lock:
            if self._written_for is None:
                self._look_at_host()
            self.facts = replace(self.facts, holders=self.book.live, **facts)
            try:
                if self.facts != self._written_for:
                    self._write()
            finally:
                self._save()

    def follow_host(self, settings: ClusterSettings) -> None:
        with self.lock:
            self._look_at_host()
            self.change(settings=settings)

    def reserve(self, addresses: Sequence[str], holder: Holder, rules: Rules | None) -> None:
        """The tables change only with `attach`, which saves a new pod one transaction."""
        with self.lock:
            self._starting[holder.sandbox] = self._host.clock.monotonic() + _STARTING_SECONDS
            self.book, self.facts = self.book.given(addresses, holder), replace(self.facts, rules=rules)

    def attach(self, addresses: Sequence[str], holder: Holder) -> None:
        with self.lock:
            self._starting.pop(holder.sandbox, None)
            self.book = self.book.given(addresses, holder)
            self.change()

    def repair(self) -> bool:
        """Returns whether someone else had changed the tables."""
        with self.lock:
            kernel = self._host.pod_guard
            generation = kernel.generation()
            if not self._written or generation == self._generation:
                return False
            if kernel.are_whole(self._written):
                self._generation = generation
                return False
            self._written, self._written_for = {}, None
            self.change()
            return True
