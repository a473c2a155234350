"""Runs on a node, as `python3 - SETTLE SECONDS UNIT...`: prints what each unit used in those seconds."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def main_pid(unit: str) -> int:
    return int(subprocess.check_output(["systemctl", "show", "--value", "-p", "MainPID", f"kubekeel-{unit}"]))


def family(pid: int) -> list[int]:
    children = [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in path.read_text().split()]
    return [pid, *(each for child in children for each in family(child))]


def cpu_seconds(pid: int) -> float:
    """Its own, from its CPU clock, since ticks are too coarse for an idle process; and its ended children's."""
    clock = (~pid << 3) | 2  # as clock_getcpuclockid(3) gives it
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return time.clock_gettime(clock) + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main() -> None:
    settle, seconds, *units = sys.argv[1:]
    time.sleep(float(settle))
    pids = {unit: main_pid(unit) for unit in units}
    before = {unit: sum(map(cpu_seconds, family(pid))) for unit, pid in pids.items()}
    time.sleep(float(seconds))
    used = {
        unit: {
            "cpu_seconds": sum(map(cpu_seconds, family(pid))) - before[unit],
            "bytes": sum(map(resident_bytes, family(pid))),
        }
        for unit, pid in pids.items()
    }
    json.dump(used, sys.stdout)


if __name__ == "__main__":
    main()
