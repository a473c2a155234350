"""A control plane takes an agent's turn one stage further with each of its questions, and keeps nothing in between."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._core.errors import KeelError, UnreachableError
from ..._core.model.record import Record
from ..._core.model.rollout import Question, Reply, Rollout, Stage, Turn
from ..._core.rules import upgrading
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Object
from ..cluster import dns_pods, drain_check, draining
from . import ledger

_ATTEMPTS = 5
# An answer must come well within the agent's 20 s.
_LOOK_SECONDS = 10
_NOTE_SECONDS = 15
_START_SECONDS = 60
_RETURN_SECONDS = 300
_LONGEST_CAUSE = 8000


def kubelet_of(node: Object | None) -> str:
    return str(node["status"]["nodeInfo"]["kubeletVersion"]).lstrip("v") if node else ""


def release(host: Host, node: Object | None, record: Record) -> None:
    """Lifts a rollout's cordon, unless the kubelet is too old for the API servers."""
    if node is None or not draining.is_cordoned_for_rollout(node):
        return
    if upgrading.skew(kubelet_of(node), record.versions.kubernetes) <= upgrading.MAX_KUBELET_SKEW:
        draining.uncordon(host.kube, node["metadata"]["name"])


@dataclass(frozen=True)
class _Move:
    rollout: Rollout
    stage: Stage
    has_arrived: bool = False


@dataclass(frozen=True)
class _Asked:
    """Each method may run again, also on another server, since its write to etcd comes last."""

    host: Host
    record: Record
    rollout: Rollout
    question: Question
    now: int

    def _node(self) -> Object | None:
        return self.host.kube.node(self.question.node, seconds=5)

    def _enter(self, turn: Turn, stage: Stage) -> _Move:
        if stage is not turn.stage:
            turn = replace(turn, stage=stage, since=self.now, seen=self.now)
        elif self.now - turn.seen >= _NOTE_SECONDS:
            turn = replace(turn, seen=self.now)
        return _Move(self.rollout.with_turn(self.question.node, turn), stage)

    def _end(self, cause: str = "", *, has_arrived: bool = False) -> _Move:
        name = self.question.node
        release(self.host, self._node(), self.record)
        rollout = self.rollout.without_turn(name, self.now)
        return _Move(rollout.failing(name, cause[:_LONGEST_CAUSE]) if cause else rollout, Stage.NONE, has_arrived)

    def _begin(self) -> _Move:
        name = self.question.node
        is_extra = draining.is_held_back(self._node()) and not draining.going(
            [pod for pod in draining.pods_on(self.host, name) if "deletionTimestamp" not in pod["metadata"]]
        )
        if not (is_extra or self.rollout.has_room):
            return _Move(self.rollout, Stage.WAIT)
        return _Move(self.rollout.with_turn(name, Turn(Stage.FETCH, self.now, self.now, is_extra)), Stage.FETCH)

    def _check(self, turn: Turn) -> _Move:
        host, name, node = self.host, self.question.node, self._node()
        if node is None or turn.is_extra:
            return self._enter(turn, Stage.SWITCH)
        if not kube.is_ready(node):
            # The host may just have booted. A kubelet that stays down ends no pod, and a playbook drains none either.
            return self._enter(turn, Stage.SWITCH if self.now - turn.since > _START_SECONDS else Stage.CHECK)
        try:
            draining.await_controllers(host, _LOOK_SECONDS)
        except draining.NoLeaderError:
            if self.now - turn.since > draining.LEADER_SECONDS:
                raise
            return self._enter(turn, Stage.CHECK)
        asked = drain_check.Drain(name, self.rollout.rules.drain_discard, self.question.filled)
        drain_check.require_no_loss(host, [asked], ends_all=False)
        draining.cordon(host.kube, node, draining.ROLLOUT)
        return self._enter(
            replace(turn, going=tuple(sorted(draining.going(draining.pods_on(host, name))))), Stage.DRAIN
        )

    def _drain(self, turn: Turn) -> _Move:
        host, name, seconds = self.host, self.question.node, self.rollout.rules.drain_timeout
        if self.now - turn.since < min(seconds, dns_pods.START_SECONDS) and dns_pods.move_on(host, name):
            return self._enter(turn, Stage.DRAIN)
        left = draining.evict_all(host.kube, draining.pods_on(host, name), turn.going)
        if left and self.now - turn.since > seconds:
            raise draining.overdue(name, seconds, left)
        return self._enter(turn, Stage.DRAIN) if left else self._enter(replace(turn, going=()), Stage.SWITCH)

    def _return(self, turn: Turn | None) -> _Move:
        node, version = self._node(), self.rollout.goal.kubernetes
        if node is not None and kube.is_ready(node) and kubelet_of(node) == version:
            return self._end(has_arrived=True)
        if turn is None:
            return _Move(self.rollout, Stage.WAIT)
        if turn.stage is Stage.RETURN and self.now - turn.since > _RETURN_SECONDS:
            cause = (
                f"Its Node is not Ready with kubelet {version} after {_RETURN_SECONDS} s, and stays cordoned. "
                "Look at `journalctl -u 'kubekeel-*'` on it."
            )
            name = self.question.node
            return _Move(self.rollout.without_turn(name, self.now).failing(name, cause), Stage.WAIT)
        return self._enter(turn, Stage.RETURN)

    def _go_on(self, turn: Turn) -> _Move:
        if turn.has_switched:
            return self._enter(turn, Stage.SWITCH)
        if not self.question.has_files:
            return self._enter(turn, Stage.FETCH)
        if turn.stage is Stage.FETCH:
            return self._enter(turn, Stage.CHECK)
        try:
            return self._check(turn) if turn.stage is Stage.CHECK else self._drain(turn)
        except UnreachableError:
            raise
        except KeelError as error:
            return self._end(error.explanation)

    def move(self) -> _Move:
        rollout, question = self.rollout, self.question
        turn = rollout.turns.get(question.node)
        if not rollout.holds_for(self.record) and not (turn and turn.has_switched):
            # The cordon of a node that was off stays for the next rollout.
            return self._end() if turn else _Move(rollout, Stage.NONE)
        if question.goal != rollout.goal:
            return _Move(rollout, Stage.WAIT)
        if question.problem and turn:
            return self._end(question.problem)
        if question.has_arrived:
            return self._return(turn)
        if rollout.failures and not (turn and turn.has_switched):
            return self._end()
        return self._go_on(turn) if turn else self._begin()


def answer(host: Host, store: Datastore, question: Question) -> Reply:
    """The caller has made sure that the question is this member's."""
    for _ in range(_ATTEMPTS):
        record, (rollout, revision) = store.view().record, ledger.read(store)
        if question.node not in rollout.turns and not ledger.is_due(store, question.node):
            return Reply(rollout.goal, rollout.rules)
        move = _Asked(host, record, rollout, question, int(host.clock.now())).move()
        arrived = question.node if move.has_arrived else ""
        if (move.rollout == rollout and not arrived) or ledger.swap(store, revision, move.rollout, arrived=arrived):
            return Reply(rollout.goal, rollout.rules, move.stage)
    raise UnreachableError("other agents keep changing the rollout")
