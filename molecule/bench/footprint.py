"""The memory and CPU of the sync service and of kubelet, on an agent that is left alone."""

import json
from pathlib import Path

from harness import lab

from .session import Session

_SETTLE_SECONDS, _SECONDS = 15, 60


def measure(session: Session, host: str) -> None:
    program = Path(__file__).with_name("footprint_program.py").read_text()
    used = json.loads(lab.ssh(host, f"python3 - {_SETTLE_SECONDS} {_SECONDS} sync kubelet", stdin=program).stdout)
    for unit, figures in used.items():
        session.results.add(f"{unit} memory", figures["bytes"] / 2**20)
        session.results.add(f"{unit} CPU", 1000 * figures["cpu_seconds"] / _SECONDS)
