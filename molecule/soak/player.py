"""Plays rounds on one cluster: the operation, its fault, the rerun and the checks."""

import collections
import contextlib
import itertools
import re
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import wait_for
from harness.cluster import Cluster, changed

from . import faults, probe, promises, schedule
from .faults import Fault
from .ledger import Ledger
from .operations import Operation, Operator
from .schedule import FIRST_HOSTS, KILL, Round

_LONGEST_SECONDS = 900
# A host that has only just come back may be refused, as may a run while a dead holder's lock lasts.
_RERUNS, _RERUN_PAUSE_SECONDS = 3, 15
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
    "rotate all": 200.0,
    "rotate": 70.0,
    "snapshot": 1.5,
    "restore": 50.0,
}
_CRASH = re.compile(r"Traceback \(most recent|fault in kubekeel")


@dataclass(frozen=True)
class _Run:
    process: "subprocess.Popen[bytes]"
    log: Path

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    @property
    def task(self) -> str:
        return str(["its start", *re.findall(r"^TASK \[(?:\S+ : )?(.*)\]", self.output, re.MULTILINE)][-1])

    def has_surveyed(self) -> bool:
        return self.output.count("PLAY [") > 1 or self.process.poll() is not None

    def is_over(self) -> bool:
        """All but its closing report, perhaps."""
        return bool(re.search(r"TASK \[kubekeel.cluster.report |PLAY RECAP", self.output)) or (
            self.process.poll() is not None
        )

    def wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def succeeds(self) -> bool:
        self.wait(_LONGEST_SECONDS)
        assert self.process.poll() is not None, f"It still runs after {_LONGEST_SECONDS} s:\n{self.output}"
        return not self.process.returncode

    def errors(self) -> str:
        return " ".join(line[:600] for line in self.output.splitlines() if line.startswith("fatal:"))[:1500]


def _kind(turn: Round) -> str:
    subject = {**dict.fromkeys(schedule.SERVERS, "server"), schedule.AGENT: "agent"}.get(turn.subject, turn.subject)
    return f"{turn.operation} {subject}" if f"{turn.operation} {subject}" in _SPANS else turn.operation


def _say(text: str) -> None:
    print(f"  {text}", flush=True)


class Player:
    def __init__(self, cluster: Cluster, logs: Path) -> None:
        self.ledger = Ledger()
        self.landed: list[Round] = []
        self.counts: collections.Counter[str] = collections.Counter()
        # Logs of runs that met an error of Python's instead of explaining it. They fail the soak, at its end.
        self.crashes: list[Path] = []
        self._cluster, self._operator = cluster, Operator(cluster, self.ledger)
        self._logs, self._numbers = logs, itertools.count(1)
        self._spans, self._cluster_id, self._round = dict(_SPANS), "", 0

    @contextlib.contextmanager
    def _started(self, operation: Operation) -> Iterator[_Run]:
        kept = self._logs / f"{next(self._numbers):04}-round-{self._round}-{operation.playbook}.log"
        with self._cluster.started(operation.playbook, **operation.variables) as process:
            run = _Run(process, process.log)
            try:
                yield run
            finally:
                kept.write_text(run.output)
                if _CRASH.search(run.output):
                    self.crashes.append(kept)
                    _say(f"CRASHED: see {kept}")

    def _play(self, operation: Operation) -> str:
        with self._started(operation) as run:
            assert run.succeeds(), run.output
            return run.output

    def set_up(self, probe_seconds: float) -> None:
        self._operator.use(FIRST_HOSTS)
        self._play(Operation("site"))
        self._cluster_id = promises.identities(FIRST_HOSTS)[schedule.WRITER][0]
        probe.start(self._cluster, probe_seconds)
        probe.await_write(self.ledger)
        snapshot = self._operator.snapshot(0, FIRST_HOSTS)
        self._play(snapshot)
        snapshot.finish()
        probe.await_write(self.ledger)

    def _reaches_its_moment(self, turn: Round, run: _Run) -> bool:
        wait_for("the survey to end", run.has_surveyed, _LONGEST_SECONDS, interval=0.05)
        began, delay = time.monotonic(), turn.moment * self._spans[_kind(turn)]
        wait_for("the moment", lambda: run.is_over() or time.monotonic() - began >= delay, delay + 1, interval=0.05)
        if not run.is_over():
            return True
        self._spans[_kind(turn)] = time.monotonic() - began
        assert run.succeeds(), f"It failed before any fault:\n{run.output}"
        return False

    def _under_fault(self, turn: Round, operation: Operation, fault: Fault | None) -> bool:
        """Whether the fault landed while the operation worked. Without one, the controller is killed."""
        with self._started(operation) as run:
            if not self._reaches_its_moment(turn, run):
                return False
            _say(f"it strikes during: {run.task}")
            if fault is None:
                return True
            fault.strike()
            in_time = not run.is_over()
            run.wait(turn.hold)
            fault.mend()
            if run.succeeds():
                _say("the run succeeded all the same")
                return in_time
            _say(f"the run failed: {run.errors()}")
            self.counts["runs that a host's fault made fail"] += 1
            return True

    def _rerun(self, operation: Operation) -> None:
        for attempt in range(1, _RERUNS + 1):
            with self._started(operation) as run:
                if run.succeeds():
                    return
            assert attempt < _RERUNS, f"{_RERUNS} reruns failed. The last:\n{run.output}"
            _say(f"RERUN {attempt} FAILED: {run.errors()}")
            self.counts["reruns that had to be repeated"] += 1
            time.sleep(_RERUN_PAUSE_SECONDS)

    def _converge(self) -> None:
        if healed := changed(self._play(Operation("site"))):
            _say(f"site still had changes for {', '.join(sorted(healed))}")
            self.counts["rounds that left something to site"] += 1
            output = self._play(Operation("site"))
            assert not changed(output), f"site does not converge to changed=0:\n{output}"

    def play(self, turn: Round) -> None:
        self._round, began = turn.number, time.monotonic()
        with contextlib.nullcontext() if turn.fault == KILL else faults.ready(turn.fault, turn.target) as fault:
            operation = self._operator.begin(turn)
            if landed := self._under_fault(turn, operation, fault):
                self._rerun(operation)
            operation.finish()
            self._converge()
            promises.one_cluster(self._cluster, turn.hosts_after, self._cluster_id)
            promises.no_write_lost(self.ledger, turn.hosts_after)
        if landed:
            self.landed.append(turn)
        else:
            self.counts["faults that came too late, and do not count"] += 1
        verdict = f"survived fault {len(self.landed)}" if landed else "the fault came too late"
        _say(f"{verdict}, in {time.monotonic() - began:.0f} s; {len(self.ledger.owed)} writes found on every member")
