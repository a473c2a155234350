"""A join server follows pods, namespaces and policies, and gives each node the rules for its own pods."""

from __future__ import annotations

import functools
import ipaddress
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..._core.errors import RefusedError, UnreachableError
from ..._core.model import protocol
from ..._core.policy import objects
from ..._core.policy.index import Index
from ..._core.policy.rules import Question, Rules, Touched
from ..._host.host import Host
from ..._host.remote.kube_watch import Changes, Mirror

NETWORKING = "/apis/networking.k8s.io/v1"
PODS, NAMESPACES = "/api/v1/pods", "/api/v1/namespaces"
POLICIES, SERVICE_RANGES = f"{NETWORKING}/networkpolicies", f"{NETWORKING}/servicecidrs"
# The watches get this long to show what the API already has.
_POLICY_SECONDS, _POD_SECONDS = 5, 2


def service_ranges(document: Any) -> tuple[str, ...]:
    return tuple(str(ipaddress.ip_network(each, strict=False)) for each in document["spec"].get("cidrs", ()))


class Feed:
    def __init__(self, host: Host) -> None:
        self._host, self._index, self._lock = host, Index(), threading.Lock()
        # This runs after each change, in the thread of the watch that saw it. With None, all nodes are concerned.
        self.on_change: Callable[[Touched | None], object] = lambda _touched: None
        kinds: dict[str, tuple[Any, Callable[[str, Any], Touched | None]]] = {
            POLICIES: (objects.policy, self._index.put_policy),
            NAMESPACES: (objects.labels, self._index.put_namespace),
            PODS: (objects.pod, self._index.put_pod),
            SERVICE_RANGES: (service_ranges, self._put_ranges),
        }
        self.mirrors: Sequence[Mirror[Any]] = [
            Mirror(host.kube, path, essence, functools.partial(self._take, put))
            for path, (essence, put) in kinds.items()
        ]

    def _put_ranges(self, _name: str, _ranges: object) -> None:
        self._index.service_ranges = tuple(sorted(each for held in self.mirrors[-1].by_key.values() for each in held))

    def _take(self, put: Callable[[str, Any], Touched | None], changes: Changes[Any]) -> None:
        with self._lock:
            touched = [put(key, kept) for key, kept in changes.items()]
        # Only a new list brings several changes at once.
        if touched:
            self.on_change(None if touched[1:] else touched[0])

    def _catch_up(self, question: Question) -> dict[str, str]:
        """A policy that was written before a pod must hold for it, and the watch of policies may be behind.

        Returns the addresses in the node's ranges that the API has for pods, with those pods' UIDs.
        """
        namespace, retry = question.pods.get(question.new_pod, ""), self._host.clock.retry
        if not re.fullmatch(r"[-a-z0-9]{1,63}", namespace):
            raise RefusedError(protocol.MALFORMED, "The new pod has no namespace.")
        with self._host.kube.session() as api:

            def policies() -> bool:
                listed = map(objects.policy, api.items(f"{NETWORKING}/namespaces/{namespace}/networkpolicies"))
                by_name = {each.name: each for each in listed}
                with self._lock:
                    if by_name != self._index.policies.get(namespace, {}):
                        raise UnreachableError("its copy of the policies is behind")
                return bool(by_name)

            has_policies, node = (
                retry(policies, UnreachableError, _POLICY_SECONDS, 0.05),
                api.node(question.node, 5),
            )
        deadline = self._host.clock.monotonic() + _POD_SECONDS * has_policies
        while (
            not self._index.pod(question.node, namespace, question.new_pod) and self._host.clock.monotonic() < deadline
        ):
            self._host.clock.sleep(0.02)
        with self._lock:
            return self._index.holders((node or {}).get("spec", {}).get("podCIDRs", ()))

    def rules(self, question: Question) -> Rules:
        """The caller has made sure that the node is a member."""
        if not all(each.is_current for each in self.mirrors):
            raise UnreachableError("it has no current copy of the pods and policies")
        taken = self._catch_up(question) if question.new_pod else {}
        with self._lock:
            return replace(self._index.rules(question.node, question.pods).less(question.held), taken=taken)
