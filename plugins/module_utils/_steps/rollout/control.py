"""Start a rollout, look after the agents that do not ask, and wait for those that do."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ..._core import awaited
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import tokens
from ..._core.model.record import Record
from ..._core.model.rollout import SILENT_SECONDS, Goal, Rollout, Rules, Stage
from ..._core.model.state import Member
from ..._core.outcome import Change
from ..._core.prose import first_few
from ..._core.rules import upgrading
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Object, RejectedError
from .. import fetching
from ..cluster import draining
from ..executor import Action, Report, Step, Then
from . import ledger, turns

_PASSING_SECONDS = 60
# Up to this many Nodes are read one by one, since a node may be off for months in a large cluster.
_FEW = 50
# An agent may first have to follow the cluster's package, which all together ask for four times a second.
_PATIENCE_SECONDS, _POLLS_A_SECOND = 300, 4
_NAMED = 20


@dataclass(frozen=True)
class Order:
    # These nodes are the inventory's.
    listed: Collection[str]
    runtime: dict[str, str]
    rules: Rules
    # In check mode, the cluster has not moved to this version yet.
    expected_version: str = ""
    # After a restore, the Nodes tell the versions of the snapshot's time.
    is_restored: bool = False


@dataclass(frozen=True)
class Progress:
    rollout: Rollout
    # These agents have not arrived. One that has a turn counts as up.
    up: tuple[str, ...]
    off: tuple[str, ...]

    def report(self) -> Report:
        return Report({"version": self.rollout.goal.kubernetes, "waiting": list(self.up), "off": list(self.off)})


def _nodes(host: Host, names: Collection[str]) -> dict[str, Object]:
    found = host.kube.items(kube.NODES) if len(names) > _FEW else filter(None, map(host.kube.node, names))
    return {node["metadata"]["name"]: node for node in found if node["metadata"]["name"] in names}


def _progress(rollout: Rollout, due: Collection[str], nodes: dict[str, Object]) -> Progress:
    up = {name for name in due if name in rollout.turns or kube.is_ready(nodes.get(name, {}))}
    return Progress(rollout, tuple(sorted(up)), tuple(sorted(set(due) - up)))


def _outsiders(store: Datastore, listed: Collection[str]) -> dict[str, Member]:
    return {
        name: member for name, member in store.members().items() if not member.node.is_server and name not in listed
    }


def _without_the_lost(rollout: Rollout, due: Collection[str], ephemeral: Collection[str], now: float) -> Rollout:
    """A holder that has gone silent after its drain may be down, so another turn would take more than the batch.

    An ephemeral host may vanish at any time, and its autoscaler replaces it.
    """
    for name, turn in rollout.turns.items():
        is_harmless = name in ephemeral or turn.stage in (Stage.FETCH, Stage.CHECK)
        if name not in due or (turn.is_silent(now) and is_harmless):
            rollout = rollout.without_turn(name, now)
        elif turn.is_silent(now) and name not in rollout.failures:
            cause = (
                f"It has been silent for {SILENT_SECONDS} s in its turn, and stays cordoned. Start it, or remove it."
            )
            rollout = rollout.failing(name, cause)
    return rollout


def _hold_back(host: Host, progress: Progress, nodes: dict[str, Object]) -> None:
    """A node that is off is cordoned now, so that it takes no pods when it boots, whether or not a server answers."""
    goal = progress.rollout.goal
    for node in (nodes[name] for name in progress.off if name in nodes):
        if goal.runtime or turns.kubelet_of(node) != goal.kubernetes:
            # The Node has changed since it was read, and the next look decides anew.
            with contextlib.suppress(RejectedError):
                draining.hold_back(host.kube, node)


def tend(host: Host, store: Datastore) -> Progress:
    """Every control plane does this now and then while a rollout has a mark, and so does a run that waits."""
    view, (before, revision), due = store.view(), ledger.read(store), ledger.due(store)
    agents = _outsiders(store, ())
    gone = due - set(agents)
    ledger.set_due(store, (), gone)
    due -= gone
    rollout = _without_the_lost(before, due, [name for name in due if agents[name].is_ephemeral], host.clock.now())
    if view.rollout and not due:
        ledger.announce(store, revision, rollout, None)
    elif rollout != before and not ledger.swap(store, revision, rollout):
        rollout = before
    nodes = _nodes(host, due)
    progress = _progress(rollout, due, nodes)
    if rollout.is_open(view.record):
        _hold_back(host, progress, nodes)
    return progress


def leave_to_run(store: Datastore, listed: Collection[str]) -> Step:
    """A host that has entered the inventory since the last rollout began is this run's to upgrade."""
    yield Action(lambda: ledger.set_due(store, (), ledger.due(store).intersection(listed)))


def _open(host: Host, store: Datastore, record: Record, goal: Goal, rules: Rules, due: set[str]) -> None:
    """The state is written last, so a run that is killed before that finds the same agents due again."""
    known = ledger.due(store)
    ledger.set_due(store, due - known, known - due)
    while True:
        (before, revision), now = ledger.read(store), int(host.clock.now())
        kept = {name: turn for name, turn in before.turns.items() if name in due and not turn.is_silent(now)}
        rollout = Rollout(record.epoch, goal, rules, kept if before.epoch == record.epoch else {}, moved=now)
        if ledger.announce(store, revision, rollout, tokens.new_secret()[:16] if due else None):
            return


def start(host: Host, order: Order) -> Step:
    """Forgets the failures of the last rollout. A cluster that has no agent to upgrade gets no key in etcd."""
    with fetching.cluster(host, _PASSING_SECONDS) as (_, store, view):
        goal = Goal(order.expected_version or view.record.versions.kubernetes, order.runtime)
        (last, revision), outsiders = ledger.read(store), set(_outsiders(store, order.listed))
        nodes = host.clock.retry(lambda: _nodes(host, outsiders), UnreachableError, _PASSING_SECONDS, pause=1)
        behind = {name for name in outsiders if turns.kubelet_of(nodes.get(name)) != goal.kubernetes}
        if goal.runtime and goal.runtime != last.goal.runtime:
            behind = outsiders
        # Only an agent knows its runc and its pause image, and whether it has passed its gate.
        due = outsiders if order.is_restored else behind | (ledger.due(store) & outsiders)
        expected = _progress(replace(last, goal=goal), due, nodes)
        changes = [
            Change("upgrade", f"{name} to Kubernetes {goal.kubernetes}") for name in expected.up if name in behind
        ]

        def begin() -> Report:
            _open(host, store, view.record, goal, order.rules, due)
            return host.clock.retry(lambda: tend(host, store), UnreachableError, _PASSING_SECONDS, pause=1).report()

        yield expected.report()
        if due or revision:
            yield Action(begin, changes)


def left_behind(host: Host, listed: Collection[str], expected_version: str) -> Step:
    """A run that leaves out a part of the inventory starts no rollout."""
    with fetching.cluster(host, _PASSING_SECONDS) as (_, _store, view):
        version = expected_version or view.record.versions.kubernetes
    nodes = host.clock.retry(lambda: list(host.kube.items(kube.NODES)), UnreachableError, _PASSING_SECONDS, pause=1)
    kubelets = {node["metadata"]["name"]: turns.kubelet_of(node) for node in nodes}
    yield Report(
        warnings=[
            f"{name} is not in this run. Its kubelet stays at {kubelet}, "
            f"{upgrading.skew(kubelet, version)} minor version(s) behind, until upgrade runs without --limit."
            for name, kubelet in kubelets.items()
            if name not in listed and kubelet != version
        ]
    )


def _named(names: Collection[str]) -> str:
    return first_few(sorted(names), _NAMED)


def _problems(host: Host, progress: Progress) -> Iterator[str]:
    rollout, now = progress.rollout, host.clock.now()
    patience = _PATIENCE_SECONDS + len(progress.up) // _POLLS_A_SECOND
    # As in a play, the others of the batch come to their end first.
    if any(not turn.is_silent(now) for turn in rollout.turns.values()):
        return
    for name, cause in rollout.failures.items():
        yield f"{name} has not reached Kubernetes {rollout.goal.kubernetes}: {cause}"
    if rollout.failures:
        rest = set(progress.up) - set(rollout.failures)
        yield f"That has stopped the rest{f' ({_named(rest)})' if rest else ''}. Run upgrade again to go on."
    elif progress.up and now - rollout.moved > patience:
        yield (
            f"No turn was asked for in {patience} s by {_named(progress.up)}. `kubekeel status` and "
            "`journalctl -u kubekeel-sync` there say why. Each goes on by itself once that is mended."
        )


def wait(host: Host, nodes: Collection[str] | None) -> Step:
    """Waits until one of `nodes` has arrived or gone off. Without them it waits for all, and fails if one has."""

    def waiting() -> Step:
        with (
            fetching.cluster(host, _PASSING_SECONDS) as (_, store, _view),
            awaited.during("waiting for agents to upgrade themselves") as note,
        ):
            while True:
                progress = host.clock.retry(lambda: tend(host, store), UnreachableError, _PASSING_SECONDS, pause=1)
                problems = list(_problems(host, progress))
                if problems and nodes is None:
                    raise KeelError("\n".join(problems))
                if problems or not (progress.up or progress.rollout.turns) or set(nodes or ()) - set(progress.up):
                    yield from (progress.report(), Report({"stopped": bool(problems)}))
                    return
                note(f"{len(progress.up)} left: {_named(progress.up)}")
                host.clock.sleep(max(2, len(progress.up) / 100))

    yield Then(waiting)
