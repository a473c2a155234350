"""Runs Molecule's scenarios, goes on after a failure, and ends with a table of the results."""

import argparse
import os
import queue
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
LAB = CHECKOUT / "molecule/lab/lab"
MOLECULE = CHECKOUT / ".venv/bin/molecule"


@dataclass(frozen=True)
class Result:
    scenario: str
    passed: bool
    seconds: float


def run(scenario: str, slot: str, *, is_alone: bool) -> Result:
    """`lab down` stands for Molecule's two steps `destroy`, each of which would start Ansible to call it."""
    began = time.monotonic()
    test = ["--base-config", ".config/molecule/config.yml", "test", "--destroy=never", "--scenario-name", scenario]
    # Molecule would skip `create` if it found a state of its own from an earlier run.
    with tempfile.TemporaryDirectory(prefix="kubekeel-molecule-") as state, tempfile.TemporaryFile("w+") as log:
        environment = {**os.environ, "MOLECULE_EPHEMERAL_DIRECTORY": state, "KUBEKEEL_LAB_SLOT": slot}
        output = None if is_alone else log

        def succeeds(*command: str | Path) -> bool:
            return not subprocess.call(command, cwd=CHECKOUT, env=environment, stdout=output, stderr=output)

        try:
            passed = succeeds(LAB, "down") and succeeds(MOLECULE, *test)
        finally:
            is_down = succeeds(LAB, "down")
        log.seek(0)
        print(log.read(), end="", flush=True)
    return Result(scenario, passed and is_down, time.monotonic() - began)


def run_all(scenarios: list[str], jobs: int) -> list[Result]:
    own = os.environ.get("KUBEKEEL_LAB_SLOT", "")
    if jobs == 1:
        return [run(scenario, own, is_alone=True) for scenario in scenarios]
    free: queue.SimpleQueue[str] = queue.SimpleQueue()
    for number in range(jobs):
        free.put(str(number + 1))

    def run_in_a_free_slot(scenario: str) -> Result:
        slot = free.get()
        try:
            print(f"Starting the scenario {scenario} in the lab's slot {slot}.", flush=True)
            return run(scenario, slot, is_alone=False)
        finally:
            free.put(slot)

    with ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(run_in_a_free_slot, scenarios))


def table(results: list[Result], seconds: float) -> str:
    failed = sum(not each.passed for each in results)
    rows = [(each.scenario, "passed" if each.passed else "FAILED", each.seconds) for each in results]
    rows.append(("all", f"{failed} FAILED" if failed else "passed", seconds))
    return "\n".join(f"{name:<20}{word:<10}{int(took) // 60:>4}:{int(took) % 60:02}" for name, word, took in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, choices=range(1, 10), default=1, help="how many labs run side by side")
    parser.add_argument("scenarios", nargs="+", metavar="SCENARIO")
    asked, began = parser.parse_args(), time.monotonic()
    try:
        results = run_all(asked.scenarios, asked.jobs)
    except KeyboardInterrupt:
        return 130
    print(f"\n{table(results, time.monotonic() - began)}")
    return 0 if all(each.passed for each in results) else 1


if __name__ == "__main__":
    sys.exit(main())
