"""Few simulated agents against many, on one join server."""

import json
import secrets
import sys
from pathlib import Path
from typing import Any

from harness import lab
from harness.cluster import PKI, Cluster, etcdctl
from harness.standby import new_token

from .results import FEW_JOINS, MANY_JOINS
from .session import Session

_AT_ONCE = 50
_WARM_UP = 5


def _simulate(server: str, token: str, count: int) -> Any:
    prefix = f"simulated-{secrets.token_hex(3)}-"
    job = {
        "address": lab.addr(server),
        "authorities": {name: lab.ssh(server, f"cat {PKI}/{name}-ca.crt").stdout for name in ("server", "client")},
        "token": token,
        "names": [f"{prefix}{number}" for number in range(count)],
        "at_once": _AT_ONCE,
    }
    program = Path(__file__).with_name("agents_program.py")
    outcome = json.loads(lab.run(sys.executable, "-I", program, stdin=json.dumps(job)).stdout)
    # They never register a Node, so the next batch would otherwise meet a larger cluster.
    for kind in ("members", "confirmed"):
        deleted = int(etcdctl(server, f"del --prefix /kubekeel/{kind}/{prefix}"))
        assert deleted >= count - len(outcome["errors"]), f"etcd had only {deleted} of {count} under {kind}."
    return outcome


def measure(session: Session, cluster: Cluster, server: str, repeat: int) -> None:
    token = new_token(cluster).rpartition(":")[2]
    errors = _simulate(server, token, _WARM_UP)["errors"]
    assert not errors, errors[0]
    for count in (FEW_JOINS, MANY_JOINS) * repeat:
        outcome = _simulate(server, token, count)
        note = f"{outcome['seconds']:.1f} s in all; the slowest agent took {outcome['slowest']:.1f} s"
        session.results.add(f"each of {count} simulated joins", 1000 * outcome["seconds"] / count, note)
        session.results.add("failed simulated joins", len(outcome["errors"]), "; ".join(outcome["errors"][:3]))
