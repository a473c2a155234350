"""What revocations add to the requests of everyone else."""

import json
from pathlib import Path

from harness import lab

from .large_data import SERVER, one_server
from .results import REVOKED
from .session import Session, blank_hosts, settle

ROWS = ("revocation",)


def measure(session: Session) -> None:
    with blank_hosts(SERVER) as cluster:
        one_server(cluster)
        settle()
        program = Path(__file__).with_name("revocation_program.py").read_text()
        none, ids, mixed = json.loads(lab.ssh(SERVER, f"python3 - {REVOKED}", stdin=program, timeout=600).stdout)
    for name, seconds in {"nothing": none, f"{REVOKED} ids": ids, f"{REVOKED} of every kind": mixed}.items():
        session.results.add(f"a request, {name} revoked", seconds * 1000)
