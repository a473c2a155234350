"""Plays rounds on one cluster: the operation, its faults, the rerun and the checks."""

import collections
import contextlib
import itertools
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from harness import lab, wait_for
from harness.cluster import Cluster, changed

from . import backups, faults, kinds, probe, promises, schedule, sight, versions, workload
from .faults import Fault
from .ledger import Ledger
from .operation import Operation
from .operations import Operator
from .run import LONGEST_SECONDS, Run
from .schedule import Blow, Round, Stage, State

# A host that has only just come back may be refused, as may a run while a dead holder's lock lasts.
_RERUNS, _RERUN_PAUSE_SECONDS = 3, 15
# The sync service has this long for a repair.
_REPAIR_SECONDS = 15
# Roughly how long each works after its survey, in the lab. One that ends before its fault corrects its entry.
_SPANS = {
    "grow server": 20.0,
    "grow agent": 14.0,
    "remove server": 12.0,
    "remove agent": 6.0,
    "reconfigure apiserver": 30.0,
    "reconfigure etcd": 20.0,
    "reconfigure": 14.0,
    "rotate token": 30.0,
    "rotate all": 120.0,
    "rotate": 50.0,
    "snapshot": 1.5,
    "verify_backup": 5.0,
    "recover": 6.0,
    "restore": 40.0,
    "revoke": 2.5,
    "trial": 60.0,
    "back": 40.0,
    "upgrade": 80.0,
}
# These end within seconds and can be done again, so a round whose faults came too late is played again, earlier.
_BRIEF, _TRIES = (schedule.SNAPSHOT, schedule.VERIFY, schedule.RECOVER, schedule.REVOKE), 3
_CRASH = re.compile(r"Traceback \(most recent|fault in kubekeel")


def _kind(turn: Round) -> str:
    subject = {**dict.fromkeys(schedule.SERVERS, "server"), schedule.AGENT: "agent"}.get(turn.subject, turn.subject)
    return f"{turn.operation} {subject}" if f"{turn.operation} {subject}" in _SPANS else turn.operation


def _say(text: str) -> None:
    print(f"  {text}", flush=True)


def _strike(blows: Iterable[Blow], ready: Mapping[Blow, Fault]) -> list[Blow]:
    """Returns those that struck."""
    struck = []
    for blow in blows:
        try:
            ready[blow].strike()
            struck.append(blow)
        except lab.CommandError:
            if blow.kind in kinds.PASSING:
                raise
            _say(f"missed: {blow}")
    return struck


class Player:
    def __init__(self, cluster: Cluster, logs: Path) -> None:
        self.ledger = Ledger()
        # Each fault that counts, with its round's operation.
        self.landed: list[tuple[str, Blow]] = []
        self.counts: collections.Counter[str] = collections.Counter()
        # Logs of runs that met an error of Python's instead of explaining it. They fail the soak, at its end.
        self.crashes: list[Path] = []
        self._cluster, self.operator = cluster, Operator(cluster, self.ledger)
        self._logs, self._numbers = logs, itertools.count(1)
        self._spans, self._cluster_id, self._data, self._round = dict(_SPANS), "", "", 0

    @contextlib.contextmanager
    def _started(self, operation: Operation) -> Iterator[Run]:
        kept = self._logs / f"{next(self._numbers):04}-round-{self._round}-{operation.playbook}.log"
        with self._cluster.started(operation.playbook, **operation.variables) as process:
            run = Run(process, process.log)
            try:
                yield run
            finally:
                kept.write_text(run.output)
                if _CRASH.search(run.output):
                    self.crashes.append(kept)
                    _say(f"CRASHED: see {kept}")
            if process.poll() == 0:
                operation.reported(run.output)

    def _play(self, operation: Operation) -> str:
        with self._started(operation) as run:
            assert run.succeeds(), run.output
            return run.output

    def set_up(self, state: State, probe_seconds: float) -> None:
        hosts, version = state.hosts, versions.NEW if state.saved is Stage.NEW else versions.OLD
        self.operator.use(hosts)
        self._play(Operation("site", {"keel_kubernetes_version": version}))
        self._cluster_id = promises.identities(hosts)[schedule.WRITER][0]
        self._data = workload.create(self._cluster)
        probe.start(self._cluster, probe_seconds)
        self.operator.policies.start(hosts)
        probe.await_write(self.ledger)
        snapshot = self.operator.backups.snapshot()
        self._play(snapshot)
        snapshot.finish()
        # This comes after the snapshot, so that every restore must keep a revocation that its snapshot lacks.
        self.operator.credentials.start(schedule.servers_of(hosts), probe_seconds)
        if state.stage is not state.saved:
            self._play(versions.OPERATIONS[schedule.TRIAL if state.stage is Stage.TRIAL else schedule.UPGRADE])
        self._judge(state)

    def _reaches_its_moment(self, turn: Round, run: Run) -> bool:
        wait_for("the survey to end", run.has_surveyed, LONGEST_SECONDS, interval=0.05)
        began, delay = time.monotonic(), turn.moment * self._spans[_kind(turn)]
        wait_for("the moment", lambda: run.is_over() or time.monotonic() - began >= delay, delay + 1, interval=0.05)
        if not run.is_over():
            return True
        self._spans[_kind(turn)] = time.monotonic() - began
        assert run.succeeds(), f"It failed before any fault:\n{run.output}"
        return False

    def _under_faults(self, turn: Round, operation: Operation, ready: Mapping[Blow, Fault]) -> tuple[list[Blow], bool]:
        """Those that struck, and whether they did so while the operation worked."""
        with self._started(operation) as run:
            if not self._reaches_its_moment(turn, run):
                return [], False
            _say(f"it strikes during: {run.task}")
            # The second first, since a killed run meets no more.
            struck = _strike(reversed(turn.blows), ready)
            in_time = not run.is_over()
            if turn.blows[0].kind == kinds.KILL:
                return struck, in_time
            run.wait(turn.hold)
            ready[turn.blows[0]].mend()
            if run.succeeds():
                _say("the run succeeded all the same")
                return struck, in_time
            _say(f"the run failed: {run.errors()}")
            self.counts["runs that a host's fault made fail"] += 1
            return struck, True

    def _rerun(self, operation: Operation, *, is_damaged: bool = False) -> None:
        """A damaged cluster may need `site` first, except for a restore, which `site` would refuse to come between."""
        for attempt in range(1, _RERUNS + 1):
            with self._started(operation) as run:
                if run.succeeds():
                    return
            assert attempt < _RERUNS, f"{_RERUNS} reruns failed. The last:\n{run.output}"
            if is_damaged and attempt == 1 and operation.playbook not in ("site", "restore"):
                _say(f"the rerun needs site first: {run.errors()}")
                self._heal_for(operation)
                continue
            _say(f"RERUN {attempt} FAILED: {run.errors()}")
            self.counts["reruns that had to be repeated"] += 1
            time.sleep(_RERUN_PAUSE_SECONDS)

    def _heal_for(self, operation: Operation) -> None:
        if operation.playbook != "defragment":
            self._rerun(Operation("site"))
            return
        with self._started(Operation("site")) as run:
            assert run.succeeds() or "Run defragment" in run.output, run.output

    def _converge(self) -> None:
        if healed := changed(self._play(Operation("site"))):
            _say(f"site still had changes for {', '.join(sorted(healed))}")
            self.counts["rounds that left something to site"] += 1
            output = self._play(Operation("site"))
            assert not changed(output), f"site does not converge to changed=0:\n{output}"

    def _work(self, turn: Round, ready: Mapping[Blow, Fault]) -> list[Blow]:
        operation = self.operator.begin(turn)
        struck, in_time = self._under_faults(turn, operation, ready)
        is_damaged = any(blow.kind in kinds.LASTING for blow in struck)
        if turn.operation in (schedule.VERIFY, schedule.RECOVER):
            # The rerun would clear what the interrupted drill has left.
            backups.nothing_is_open(schedule.servers_of(turn.hosts))
        if in_time or (struck and turn.blows[0].kind == kinds.KILL):
            self._rerun(operation, is_damaged=is_damaged)
        if is_damaged:
            self.operator.use(turn.after.hosts)
            self._rerun(Operation("site"))
        operation.finish()
        return struck if in_time else []

    def _change_policy(self, turn: Round, ready: Mapping[Blow, Fault]) -> list[Blow]:
        """One host is struck before the change, and may miss it. Two could leave no quorum to write it."""
        first, policies = turn.blows[0], self.operator.policies
        sound = next(server for server in schedule.servers_of(turn.hosts) if server != first.target)
        policies.judge_so_far()
        struck = _strike([first], ready)
        policies.change(sound, first.target)
        struck += _strike(turn.blows[1:], ready)
        time.sleep(turn.hold)
        ready[first].mend()
        if any(blow.kind in kinds.LASTING for blow in struck):
            self._rerun(Operation("site"))
        # After a passing fault, the node must catch up with no playbook.
        policies.check(turn.hosts)
        return struck

    def _heal(self, turn: Round, ready: Mapping[Blow, Fault]) -> list[Blow]:
        dns_hosts = workload.dns_hosts(schedule.servers_of(turn.hosts)[0])
        # Filling etcd takes quorum.
        for blow in sorted(turn.blows, key=lambda blow: blow.kind != kinds.FULL_ETCD):
            ready[blow].strike()
        if lasting := [blow for blow in turn.blows if blow.kind != kinds.NETWORK]:
            # Long enough for the pods' last good tries to be too old.
            time.sleep(max(turn.hold, sight.FRESH_SECONDS))
            before = sight.look(self.ledger, turn.hosts)
            with self._started(Operation("status")) as run:
                assert not run.succeeds(), f"status passes, and the probes see: {before}\n{run.output}"
            seen = before & sight.look(self.ledger, turn.hosts)
            _say(f"the probes see: {', '.join(map(str, sorted(seen))) or 'nothing'}")
            unnamed = sight.unnamed(run.output, seen, lasting, dns_hosts)
            assert not unnamed, f"status does not name {unnamed}:\n{run.output}"
        else:
            time.sleep(_REPAIR_SECONDS)
            seen = sight.look(self.ledger, turn.hosts)
            assert not seen, f"After {_REPAIR_SECONDS} s, the probes still see: {seen}"
        for fault in ready.values():
            fault.mend()
        if any(blow.kind == kinds.FULL_ETCD for blow in turn.blows):
            self._rerun(Operation("defragment"), is_damaged=len(lasting) > 1)
        if any(blow.kind in kinds.LASTING for blow in turn.blows):
            self._rerun(Operation("site"))
        return list(turn.blows)

    def _judge_health(self, hosts: tuple[str, ...]) -> None:
        """`status` must pass where the probes see nothing wrong."""

        def works() -> bool:
            seen = sight.look(self.ledger, hosts)
            assert not seen, seen
            return True

        wait_for("the probes to see a cluster that works", works, 90)
        self._play(Operation("status"))

    def _judge(self, state: State) -> None:
        hosts, servers = state.hosts, schedule.servers_of(state.hosts)
        promises.one_cluster(self._cluster, hosts, self._cluster_id)
        promises.no_write_lost(self.ledger, hosts)
        assert workload.digest(self._cluster, hosts) == self._data, "The workload's data has changed."
        versions.check(self._cluster, hosts, state.stage)
        self.operator.backups.check(servers)
        self.operator.credentials.check(servers)
        self.operator.policies.check(hosts)
        self._judge_health(hosts)

    def play(self, turn: Round) -> None:
        for attempt in range(_TRIES if turn.operation in _BRIEF else 1):
            if self._play_once(replace(turn, moment=turn.moment / 4**attempt)):
                return

    def _play_once(self, turn: Round) -> list[Blow]:
        self._round, began = turn.number, time.monotonic()
        self.operator.use(turn.hosts)
        ways = {schedule.HEAL: self._heal, schedule.POLICY: self._change_policy}
        with contextlib.ExitStack() as stack:
            ready = {blow: stack.enter_context(faults.ready(blow, self.operator)) for blow in turn.blows}
            landed = ways.get(turn.operation, self._work)(turn, ready)
            self._converge()
            self._judge(turn.after)
        self.landed += [(turn.operation, blow) for blow in landed]
        self.counts["faults that missed or came too late, and do not count"] += len(turn.blows) - len(landed)
        self.counts["rounds with two faults"] += len(landed) == 2
        _say(
            f"survived {len(landed)} more, {len(self.landed)} in all, in {time.monotonic() - began:.0f} s; "
            f"{len(self.ledger.owed)} writes found on every member"
        )
        return landed
