"""What the rows of one benchmark run share: the results, the logs, and a lab that is always taken down."""

import contextlib
import itertools
import json
import os
import shutil
import traceback
from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from harness import lab
from harness.cluster import Cluster, changed

from . import timing
from .results import Results
from .timing import Timed

SERVERS, AGENT = ("s1", "s2", "s3"), "a1"
HOSTS = (*SERVERS, AGENT)


class Session:
    def __init__(self, rows: Collection[str], logs: Path, trials: int) -> None:
        self.trials = trials
        self.rows, self.results = set(rows), Results(rows)
        self.failures: list[str] = []
        self._logs, self._numbers = logs, itertools.count(1)

    def wants(self, *rows: str) -> bool:
        return not self.rows.isdisjoint(rows)

    def log(self, name: str) -> Path:
        return self._logs / f"{next(self._numbers):03}-{name}.log"

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A failure is shown and counted, and the other rows go on."""
        try:
            yield
        except Exception:
            self.failures.append(what)
            print(f"  FAILED: {what}\n{traceback.format_exc()}", flush=True)

    def shell(self, name: str, script: str) -> Timed:
        """On the controller, where $SSH holds the options for ssh and scp."""
        options = json.loads(lab.vars_file().read_text())["ansible_ssh_args"]
        settle()
        return timing.run(
            [lab.LAB, "run", "env", f"SSH={options}", *timing.START_CLOCK, "bash", "-ec", script], self.log(name)
        )

    def play(self, cluster: Cluster, name: str, playbook: str | Path, *options: str, memory: bool = False) -> Timed:
        argv = [str(lab.LAB), "run", *timing.START_CLOCK, *cluster.command(playbook, *options)]
        settle()
        return timing.run(argv, self.log(name), memory=memory)


def settle() -> None:
    """Or what was copied to the hosts would be written out while etcd waits for the same disk."""
    os.sync()


@contextlib.contextmanager
def blank_hosts(*hosts: str) -> Iterator[Cluster]:
    try:
        lab.down()
        lab.up(*hosts)
        cluster = Cluster("bench")
        try:
            yield cluster
        finally:
            shutil.rmtree(cluster.directory)
    finally:
        lab.down()


def last_ready(nodes: dict[str, Any], expected: Collection[str]) -> float:
    """When the last of the expected Nodes turned Ready, by its own condition. Fails unless all have."""
    ready = {
        node["metadata"]["name"]: datetime.fromisoformat(each["lastTransitionTime"]).timestamp()
        for node in nodes["items"]
        for each in node["status"]["conditions"]
        if (each["type"], each["status"]) == ("Ready", "True")
    }
    assert set(ready) == set(expected), f"Ready are {sorted(ready)}, not {sorted(expected)}."
    return max(ready.values())


def ping_and_site(session: Session, cluster: Cluster) -> tuple[float, float]:
    """Returns the seconds of one ping task, and of a `site` that changes nothing."""
    ping = cluster.file([{"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.ping": None}]}])
    baseline, run = session.play(cluster, "ping", ping), session.play(cluster, "no-change", "site")
    assert not changed(run.output), f"It changed something:\n{run.output}"
    return baseline.seconds, run.seconds
