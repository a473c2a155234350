"""The command line, the bounds and the summary."""

import argparse
import collections
import itertools
import os
import secrets
import shutil
import signal
import sys
import time
import traceback

from harness import lab
from harness.cluster import Cluster

from . import credentials, probe, schedule
from .player import Player

# A round that has begun is played to its end, so the probe must outlast the bound.
_LAST_ROUND_SECONDS = 3600


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def operations(text: str) -> tuple[str, ...]:
    chosen = tuple(text.lower().replace(",", " ").split())
    if not chosen or not set(chosen) <= set(schedule.EVERYTHING):
        raise argparse.ArgumentTypeError(f"is {text!r}. Give some of {','.join(schedule.EVERYTHING)}")
    for operation, needed in schedule.NEEDS.items():
        if operation in chosen and needed not in chosen:
            raise argparse.ArgumentTypeError(f"{operation} has nothing to undo without {needed}. Add that")
    return chosen


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="soak", description="Takes the lab for itself. See docs/soak.md.")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a new one")
    parser.add_argument("--faults", type=_positive, default=100, metavar="N", help="end after N (default 100)")
    parser.add_argument("--minutes", type=_positive, default=240, help="begin no round after that (default 240)")
    parser.add_argument("--round", type=_positive, default=1, metavar="N", help="begin there, on a new cluster")
    parser.add_argument(
        "--operations",
        type=operations,
        default=schedule.EVERYTHING,
        metavar="A,B",
        help=f"play only these (default: {', '.join(schedule.EVERYTHING)})",
    )
    parser.add_argument("--keep", action="store_true", help="leave the lab up after a failure")
    return parser.parse_args()


def _summarise(player: Player, arguments: argparse.Namespace, seconds: float) -> None:
    ledger, operator = player.ledger, player.operator
    print(f"\nSeed {arguments.seed}: survived {len(player.landed)} faults in {seconds / 60:.0f} minutes.")
    print(f"The probe made {ledger.last} writes, of which {len(ledger.acknowledged)} were acknowledged.")
    print(
        f"{len(operator.backups.restorable)} snapshots on servers restored, {len(operator.credentials.owed)} "
        f"certificates were judged, and the policies' callers took {sum(operator.policies.turns.values())} turns."
    )
    for counts in (
        collections.Counter(blow.kind for _, blow in player.landed),
        collections.Counter(operation for operation, _ in player.landed),
        player.counts,
    ):
        if counts:
            print("; ".join(f"{name}: {count}" for name, count in sorted(counts.items())))
    met = {operation for operation, _ in player.landed}
    if unmet := [operation for operation in arguments.operations if operation not in met]:
        print(f"No fault has met: {', '.join(unmet)}.")
    for log in player.crashes:
        print(f"FAILED: a playbook showed a traceback or a fault of its own, in {log}")


def _soak(player: Player, arguments: argparse.Namespace) -> bool:
    began, where = time.monotonic(), "the set-up"
    try:
        rounds, state = schedule.rounds(arguments.seed, arguments.operations), schedule.State()
        for turn in itertools.islice(rounds, arguments.round - 1):
            state = turn.after
        player.set_up(state, 60 * arguments.minutes + _LAST_ROUND_SECONDS)
        for turn in rounds:
            if len(player.landed) >= arguments.faults:
                break
            if time.monotonic() - began > 60 * arguments.minutes:
                print(f"The time is up, before {arguments.faults} faults.")
                break
            where = f"round {turn.number} ({turn})"
            print(f"{time.strftime('%X')} Round {turn.number}: {turn}", flush=True)
            player.play(turn)
    except (Exception, KeyboardInterrupt) as error:
        word = "INTERRUPTED" if isinstance(error, KeyboardInterrupt) else "FAILED"
        print(f"{traceback.format_exc()}\n{word} with seed {arguments.seed}, in {where}.")
        return False
    finally:
        _summarise(player, arguments, time.monotonic() - began)
    return bool(player.landed) and not player.crashes


def main() -> int:
    arguments = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Faults are timed by what a playbook has printed so far.
    os.environ["PYTHONUNBUFFERED"] = "1"
    # At its default, Ansible's idle loop takes a tenth of a core from the cluster.
    os.environ["ANSIBLE_INTERNAL_POLL_INTERVAL"] = "0.01"
    logs = lab.CHECKOUT / "tests/output" / time.strftime("soak-%Y%m%d-%H%M%S")
    logs.mkdir(parents=True)
    print(f"{time.strftime('%X')} Seed {arguments.seed}. Each playbook's output is in {logs}", flush=True)
    kept = False
    try:
        lab.down()
        lab.up(*schedule.HOSTS)
        cluster = Cluster("soak")
        passed = _soak(Player(cluster, logs), arguments)
        if kept := arguments.keep and not passed:
            probe.stop()
            credentials.stop()
            print(f"The lab is still up. To run a playbook: {lab.LAB} run {' '.join(cluster.command('status'))}")
        else:
            shutil.rmtree(cluster.directory)
    finally:
        if not kept:
            lab.down()
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
