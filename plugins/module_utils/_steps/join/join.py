"""Pick the way of joining, for the module and the standby client alike.

The steps need libraries that a blank host gets from `prepare`, so each is imported when its turn has come.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ..._core import layout
from ..._core.errors import KeelError, refuse_all
from ..._core.model import tokens
from ..._core.model.state import Identity, Peer
from ..._core.outcome import Change
from ..._core.rules import ephemeral
from ..._core.rules.sources import Choice
from ..._host.host import Host
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import on_node
from ..executor import Report, Step, Then
from ..node import blank_host, salvage
from ..node.salvage import Salvaged
from ..node.wanted import Wanted
from ..restore import superseded
from . import repair
from .terms import Access, Follow, Terms

if TYPE_CHECKING:
    from ..._host.etcd.datastore import View


def _rendered_anew() -> Step:
    yield Change("write", layout.CURRENT)
    yield Change("restart", "the services whose files then differ")
    yield Report({"pending": False})


@dataclass(frozen=True)
class Join:
    host: Host
    wanted: Wanted
    access: Access
    terms: Terms = field(default_factory=Terms)
    follow: Follow | None = None

    def _starts_anew(self, found: Salvaged) -> bool:
        """After a restore a server starts anew. An agent does so only if it has another address by now."""
        node, epoch = found.identity.node, self.access.epoch
        if node.is_server or found.node_state is None:
            return found.identity.epoch < epoch
        return found.node_state.trust.epoch < epoch and self.wanted.at_address(self.host, node) != node

    def _was_removed(self, node_state: NodeState | None) -> bool:
        """A removed server's keys and etcd data are out of date. An agent has neither, and only enrols again."""
        access = self.access
        if node_state is None or not (access.token and node_state.node.is_server and node_state.identity.complete):
            return False
        from ..node import standing

        return standing.is_forgotten(self.host, node_state, access.urls, access.pin or tokens.parse(access.token).pin)

    def _followed(self, node: Peer) -> Peer:
        roles = self.wanted.roles or node.roles
        return replace(self.wanted.at_address(self.host, node), roles=roles) if self.follow else node

    def _update(self, node_state: NodeState, choice: Choice[View] | None = None) -> Step:
        from . import updating

        return updating.run(self.host, self.wanted, self.access, self.terms, node_state, choice)

    def _enrol(self, node: Peer | None = None, earlier: Identity | None = None) -> Then:
        def step() -> Step:
            from . import enrolment

            choice = yield from enrolment.run(self.host, self.wanted, self.access, node, earlier)
            yield from self._update(node_files.require(self.host), choice)

        wanted = replace(self.wanted, roles=node.roles) if node else self.wanted
        return Then(step, lambda: blank_host.expected(self.host, "join", wanted, self.access.urls))

    def _enrol_again(self, earlier: Identity) -> Step:
        """A node that has lost its keys, or needs a server's, enrols again and keeps its etcd data."""
        yield Report({"pending": True}) if self.terms.defer else self._enrol(self._followed(earlier.node), earlier)

    def _carry_on(self, earlier: Identity, node_state: NodeState) -> Step:
        node = self._followed(node_state.node)
        if self.follow is None or node == node_state.node:
            yield from self._update(node_state)
            return
        from . import changing

        self.wanted.check_same_node(node)
        changing.check(self.host, node_state, node, discards=self.follow.drain_discard)
        if self.terms.defer or (node.is_server and not node_state.node.is_server):
            yield from self._enrol_again(earlier)
            return
        changed = yield from changing.run(self.host, node_state, node, self.follow.drain_seconds)
        yield Then(lambda: self._update(changed), _rendered_anew)

    def under_lock(self) -> Step:
        """The caller holds the node lock."""
        found = salvage.examine(self.host)
        node_roles = self.wanted.roles or (found.identity.node.roles if found else ())
        refuse_all(ephemeral.problems(node_roles, self.wanted.stated))
        if found is None or self._starts_anew(found) or self._was_removed(found.node_state):
            if found is not None:
                yield from superseded.move_aside(self.host)
            yield self._enrol()
            return
        if found.damage and self.wanted.settings is None:
            # The node's saved settings may be among what is lost.
            raise KeelError.unchanged(f"Its state is damaged: {found.damage}.", "Run site, which rebuilds it.")
        if found.node_state is None:
            yield from self._enrol_again(found.identity)
        elif found.damage:
            rebuilt = yield from repair.from_disk(self.host, self.wanted, found.node_state)
            yield Then(lambda: self._carry_on(found.identity, rebuilt), _rendered_anew)
        else:
            yield from self._carry_on(found.identity, found.node_state)

    def run(self) -> Step:
        def outdated() -> Step:
            yield Report({"package_outdated": True})

        def step() -> Step:
            # A host with no package at all is told to run prepare.
            if self.wanted.package and self.host.disk.link_target(layout.COMMAND) not in ("", self.wanted.package):
                yield Then(outdated, self.under_lock)
            else:
                yield from self.under_lock()

        return on_node.locked(self.host, step())
