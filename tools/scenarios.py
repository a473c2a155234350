"""Runs Molecule's scenarios, goes on after a failure, and ends with a table of the results."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
LAB = CHECKOUT / "molecule/lab/lab"
MOLECULE = CHECKOUT / ".venv/bin/molecule"
# Without its variable a scenario skips its tests, which Molecule would call a pass.
NEEDS = {"addons": "KUBEKEEL_LAB_ADDONS", "tutorial": "KUBEKEEL_LAB_ADDONS"}


@dataclass(frozen=True)
class Result:
    scenario: str
    passed: bool
    seconds: float


def run(scenario: str) -> Result:
    """`lab down` stands for Molecule's two steps `destroy`, each of which would start Ansible to call it."""
    began = time.monotonic()
    test = ["--base-config", ".config/molecule/config.yml", "test", "--destroy=never", "--scenario-name", scenario]
    # Molecule would skip `create` if it found a state of its own from an earlier run.
    with tempfile.TemporaryDirectory(prefix="kubekeel-molecule-") as state:
        environment = {**os.environ, "MOLECULE_EPHEMERAL_DIRECTORY": state}

        def succeeds(*command: str | Path) -> bool:
            return not subprocess.call(command, cwd=CHECKOUT, env=environment)

        try:
            passed = succeeds(LAB, "down") and succeeds(MOLECULE, *test)
        finally:
            is_down = succeeds(LAB, "down")
    return Result(scenario, passed and is_down, time.monotonic() - began)


def table(results: list[Result], seconds: float) -> str:
    failed = sum(not each.passed for each in results)
    rows = [(each.scenario, "passed" if each.passed else "FAILED", each.seconds) for each in results]
    rows.append(("all", f"{failed} FAILED" if failed else "passed", seconds))
    return "\n".join(f"{name:<20}{word:<10}{int(took) // 60:>4}:{int(took) % 60:02}" for name, word, took in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="+", metavar="SCENARIO")
    asked, began = parser.parse_args(), time.monotonic()
    lacking = [each for each in asked.scenarios if each in NEEDS and not os.environ.get(NEEDS[each])]
    try:
        results = [run(scenario) for scenario in asked.scenarios if scenario not in lacking]
    except KeyboardInterrupt:
        return 130
    print(f"\n{table(results, time.monotonic() - began)}")
    for scenario in lacking:
        print(f"{scenario} has NOT RUN: {NEEDS[scenario]} is unset. See docs/lab.md.")
    return 0 if all(each.passed for each in results) else 1


if __name__ == "__main__":
    sys.exit(main())
