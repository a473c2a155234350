"""The command line, and the order of the rows."""

import argparse
import os
import signal
import sys
import time
from pathlib import Path

from harness import lab

from . import (
    backups,
    fleet,
    idle_agents,
    join_server,
    kubeadm,
    large_data,
    network,
    planning,
    revocation,
    small_cluster,
)
from .results import ROWS, UNMEASURED
from .session import Session, blank_hosts


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description="Takes the lab for itself. See docs/performance.md.")
    parser.add_argument("--only", type=lambda text: text.split(","), default=ROWS, help=f"of {','.join(ROWS)}")
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="runs of each measurement (default 3)")
    parser.add_argument("--trials", type=int, default=10, metavar="N", help="of each fault in a run (default 10)")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.only) - set(ROWS)):
        parser.error(f"there is no row {', '.join(unknown)}. Choose from {', '.join(ROWS)}.")
    if min(arguments.repeat, arguments.trials) < 1:
        parser.error("--repeat and --trials must be at least 1.")
    return arguments


def _use_ansible_defaults(directory: Path) -> None:
    for name in [name for name in os.environ if name.startswith("ANSIBLE_") and name != "ANSIBLE_COLLECTIONS_PATH"]:
        del os.environ[name]
    empty = directory / "ansible.cfg"
    empty.touch()
    os.environ["ANSIBLE_CONFIG"] = str(empty)


def _one_server(session: Session, repeat: int) -> None:
    with blank_hosts(fleet.SERVER) as cluster:
        cluster.use(server=fleet.SERVER)
        cluster.play("site")
        if session.wants("join-server"):
            with session.attempt("join-server"):
                join_server.measure(session, cluster, fleet.SERVER, repeat)
        if session.wants("agents"):
            with session.attempt("agents"):
                fleet.measure(session, cluster, repeat)


def _measure(session: Session, repeat: int) -> None:
    stages = (
        ("three servers and an agent", small_cluster.ROWS, small_cluster.measure),
        ("kubeadm", ("install", "rotation", "split-rotation"), kubeadm.measure),
        ("etcd on hosts of its own", ("split-rotation",), small_cluster.measure_split),
        ("idle agents", idle_agents.ROWS, idle_agents.measure),
        ("much data", large_data.ROWS, large_data.measure),
        ("backups", backups.ROWS, backups.measure),
        ("revocation", revocation.ROWS, revocation.measure),
        ("the pod network", network.ROWS, network.measure),
        ("planning", ("planning",), planning.measure),
    )
    for number in range(1, repeat + 1):
        for name, rows, work in stages:
            if session.wants(*rows):
                print(f"{time.strftime('%X')} Run {number} of {repeat}: {name}", flush=True)
                with session.attempt(name):
                    work(session)
    if session.wants("no-change-20"):
        print(f"{time.strftime('%X')} Once: twenty hosts", flush=True)
        with session.attempt("twenty hosts"):
            small_cluster.measure_twenty(session)
    if session.wants("join-server", "agents"):
        print(f"{time.strftime('%X')} All runs: one server", flush=True)
        with session.attempt("one server"):
            _one_server(session, repeat)


def main() -> int:
    """A reach that is missed is a result. Only a measurement that could not be taken is a failure."""
    arguments = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logs = lab.CHECKOUT / "tests/output" / time.strftime("bench-%Y%m%d-%H%M%S")
    logs.mkdir(parents=True)
    _use_ansible_defaults(logs)
    session = Session(arguments.only, logs, arguments.trials)
    print(f"{len(os.sched_getaffinity(0))} cores. Each run's output, with times, is in {logs}", flush=True)
    try:
        _measure(session, arguments.repeat)
    except KeyboardInterrupt:
        session.failures.append("interrupted")
    print(f"\n{time.strftime('%X')} Medians, and the worst run of each count:\n{session.results.table()}")
    if session.failures:
        print(f"\nFailed: {', '.join(session.failures)}")
    return int(bool(session.failures) or UNMEASURED in session.results.verdicts().values())


if __name__ == "__main__":
    sys.exit(main())
