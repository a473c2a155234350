"""Gets a node's rules from the servers, and lets a new pod start once its own are in place."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._core import formats, layout
from ..._core.errors import KeelError, RefusedError, UnreachableError
from ..._core.model import protocol
from ..._core.network import sandboxes
from ..._core.network.addresses import TRIAL, Holder
from ..._core.policy import chains
from ..._core.policy.rules import Question, Rules
from ..._host.host import Host
from ..._host.remote.join_client import NoRouteError
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching
from .firewall import Firewall

Message = dict[str, Any]

# A server may be restarting. Kubelet tries a pod again if this is not enough.
_ASKING_SECONDS = 15


class Admission:
    def __init__(self, host: Host, firewall: Firewall, node_state: Callable[[], NodeState]) -> None:
        self._host, self._firewall, self._node_state = host, firewall, node_state
        # One new pod is asked about at a time, and no other question starts meanwhile.
        self._asking, self._new_pods, self._server = threading.Lock(), 0, ""
        # This says why the last question got no answer.
        self.problem = "it has not asked a server yet"

    def _question(self, new: Holder | None) -> Question:
        rules, pods = self._firewall.facts.rules, self._firewall.book.pods()
        question = Question(
            self._node_state().node.name, node_files.password(self._host), pods, held=rules.held if rules else ()
        )
        if new is not None:
            return replace(question, pods={**pods, new.uid: new.namespace}, new_pod=new.uid)
        # After a failure, the answer shall come at once.
        return replace(question, digest=rules.digest if rules and not self.problem else "")

    def _ask(self, question: Question, earlier: Rules | None) -> Rules | None:
        """Returns None in a cluster whose servers enforce no policies yet."""
        node_state = self._node_state()
        client = fetching.join_client(self._host, node_state)
        own = [layout.url(layout.LOOPBACK, layout.JOIN_PORT)] * node_state.node.has_control_plane
        urls = [*own, *client.urls]
        client = replace(client, urls=sorted(urls, key=lambda url: url != self._server))
        try:
            self._server, text = client.first(protocol.POD_RULES, question)
        except KeelError as error:
            self.problem = "" if isinstance(error, NoRouteError) and earlier is None else str(error)
            if self.problem:
                raise
            return None
        self.problem = ""
        return formats.loads(Rules, text, "A server's answer").completed(earlier or Rules())

    def follow(self) -> bool:
        """Waits for the rules to change, for a few seconds at most. Returns whether the servers give any."""
        with self._asking:
            self._firewall.settle()
            earlier, question, position = self._firewall.facts.rules, self._question(None), self._new_pods
        rules = self._ask(question, earlier)
        with self._asking:
            if rules is not None and position == self._new_pods:
                self._firewall.change(rules=rules)
        return rules is not None

    def _rules_for(self, holder: Holder, deadline: float) -> Rules | None:
        """A pod whose sandbox is made again keeps its last rules if no server answers."""
        earlier = self._firewall.facts.rules
        if holder.uid == TRIAL:
            return earlier
        is_known = earlier is not None and holder.uid in earlier.pods
        seconds = 0 if is_known else deadline - self._host.clock.monotonic()
        # Pods wait in line here, so each must not find out for itself that the servers are silent.
        if seconds > 0 or not self.problem:
            with contextlib.suppress(UnreachableError, RefusedError):
                asking = functools.partial(self._ask, self._question(holder), earlier)
                return self._host.clock.retry(asking, UnreachableError, seconds)
        if is_known:
            return earlier
        raise KeelError(f"no server has given them ({self.problem})")

    def _addresses(self, holder: Holder) -> Message:
        deadline = self._host.clock.monotonic() + _ASKING_SECONDS
        with self._asking:
            rules = self._rules_for(holder, deadline)
            self._new_pods += holder.uid != TRIAL
            with self._firewall.lock:
                self._firewall.give_up(holder.uid)
                book, ranges = self._firewall.book, self._firewall.facts.tunnel.ranges
                if not ranges:
                    raise KeelError("the node does not know its pod range yet")
                leases, now = self._host.pod_guard.leases(), self._host.clock.now()
                found = [book.choose(each, holder.uid, leases, rules.taken if rules else {}, now) for each in ranges]
                self._firewall.reserve(found, holder, rules and replace(rules, taken={}))
        return {"addresses": found}

    def _attach(self, holder: Holder, result: Message) -> Message:
        addresses = sandboxes.addresses(result)
        self._host.pod_network.end_flows(addresses)
        self._firewall.attach(addresses, sandboxes.attached(holder, result))
        return {}

    def _state(self) -> Message:
        facts = self._firewall.facts
        is_asked = facts.rules is None or not facts.rules.guards_dns
        free = [
            each.netns for each in facts.holders.values() if each.netns and not chains.of_pod(facts.rules, each).egress
        ]
        return {"problem": self.problem, "may_ask_dns": sorted(set(free)) if is_asked else []}

    def answer(self, request: Message) -> Message:
        """The CNI plugin asks for `addresses` and then for `rules`. A node's checks ask for `state`."""
        if request["ask"] == "state":
            return self._state()
        holder = sandboxes.holder(request["sandbox"], request["arguments"])
        return self._addresses(holder) if request["ask"] == "addresses" else self._attach(holder, request["result"])
