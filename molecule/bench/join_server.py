"""The CPU that a join costs the only server, for few simulated agents and for many, which come at the same rate."""

import json
import secrets
import sys
import time
from pathlib import Path
from typing import Any

from harness import lab, wait_for
from harness.cluster import PKI, Cluster, etcdctl
from harness.standby import new_token

from . import host_cpu
from .results import FEW_JOINS, MANY_JOINS
from .session import Session

_AT_ONCE, _WARM_UP = 50, 5
# The last of the many begins after this long, and so is in within the minute.
_SPREAD_SECONDS = 55
# The server's own jobs have seen the last agent by then.
_AFTER_SECONDS = 6
_REST_SECONDS = 20


def _wait_for_peers(server: str, count: int) -> None:
    wait_for(f"{count} peers", lambda: int(lab.ssh(server, "wg show keel.wg peers | wc -l").stdout) == count)


def _simulate(cluster: Cluster, server: str, token: str, count: int) -> tuple[Any, host_cpu.Used]:
    prefix, outcome = f"simulated-{secrets.token_hex(3)}-", {}
    job = {
        "address": lab.addr(server),
        "authorities": {name: lab.ssh(server, f"cat {PKI}/{name}-ca.crt").stdout for name in ("server", "client")},
        "token": token,
        "names": [f"{prefix}{number}" for number in range(count)],
        "at_once": _AT_ONCE,
        "apart": _SPREAD_SECONDS / MANY_JOINS,
        "notice": cluster.get("node", server)["metadata"]["annotations"]["kubekeel.cluster/tunnel"],
    }

    def join() -> None:
        program = Path(__file__).with_name("agents_program.py")
        outcome.update(json.loads(lab.run(sys.executable, "-I", program, stdin=json.dumps(job)).stdout))
        time.sleep(_AFTER_SECONDS)

    used = host_cpu.during(server, join)
    if not outcome["errors"]:
        _wait_for_peers(server, count)
    # The next batch would otherwise meet a larger cluster.
    for kind in ("members", "confirmed"):
        deleted = int(etcdctl(server, f"del --prefix /kubekeel/{kind}/{prefix}"))
        assert deleted >= count - len(outcome["errors"]), f"etcd had only {deleted} of {count} under {kind}."
    cluster.kubectl("delete", "--raw", "/api/v1/nodes?labelSelector=simulated")
    _wait_for_peers(server, 0)
    time.sleep(_AFTER_SECONDS)
    return outcome, used


def measure(session: Session, cluster: Cluster, server: str, repeat: int) -> None:
    token = new_token(cluster).rpartition(":")[2]
    errors = _simulate(cluster, server, token, _WARM_UP)[0]["errors"]
    assert not errors, errors[0]
    rest = host_cpu.over(server, _REST_SECONDS)
    for count in (FEW_JOINS, MANY_JOINS) * repeat:
        outcome, used = _simulate(cluster, server, token, count)
        note = f"{used.above(rest).shares(count)}; {outcome['seconds']:.0f} s, the slowest {outcome['slowest']:.1f} s"
        session.results.add(f"server CPU, each of {count} simulated joins", used.above(rest).total() / count, note)
        session.results.add("failed simulated joins", len(outcome["errors"]), "; ".join(outcome["errors"][:3]))
