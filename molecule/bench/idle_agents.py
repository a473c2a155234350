"""The CPU that idle agents cost a server: our polls and health checks, against their kubelets' lease renewals."""

import json
from pathlib import Path

from harness import lab
from harness.cluster import Cluster

from .session import AGENT, SERVERS, Session

AGENTS = 1000
# The checks of all agents would take more than this machine has, so a share of them is sent, and its cost multiplied.
_CHECKING, _SECONDS = 50, 30
_UNITS = "apiserver etcd join"


def _cpu(load: dict[str, float]) -> float:
    """Of one server, in ms/s, while all servers together get so many requests of each kind a second."""
    job = json.dumps({"servers": [lab.addr(each) for each in SERVERS], "rates": load, "seconds": _SECONDS + 6})
    lab.ssh(AGENT, "cat >/run/load.json", stdin=job)
    lab.ssh(AGENT, "systemd-run --unit load --remain-after-exit python3 /run/load.py")
    program = Path(__file__).with_name("footprint_program.py").read_text()
    used = json.loads(lab.ssh(SERVERS[1], f"python3 - 3 {_SECONDS} {_UNITS}", stdin=program).stdout)
    ended = "while [ $(systemctl show -P SubState load) = running ]; do sleep 0.2; done"
    lab.ssh(AGENT, f"{ended}; systemctl is-active load || {{ journalctl -u load >&2; false; }} && systemctl stop load")
    return 1000 * float(sum(each["cpu_seconds"] for each in used.values())) / _SECONDS


def measure(session: Session, cluster: Cluster) -> None:
    cluster.kubectl("create", "namespace", "simulated")
    cluster.kubectl("-n", "simulated", "create", "role", "leases", "--verb=*", "--resource=leases")
    cluster.kubectl("-n", "simulated", "create", "rolebinding", "leases", "--role=leases", "--user=system:kube-proxy")
    lab.ssh(AGENT, "cat >/run/load.py", stdin=Path(__file__).with_name("idle_agents_program.py").read_text())
    rest = _cpu({})
    leases, polls = _cpu({"lease": AGENTS / 10}) - rest, _cpu({"poll": AGENTS / 30}) - rest
    checks = (_cpu({"check": _CHECKING * len(SERVERS)}) - rest) * AGENTS / _CHECKING
    session.results.add("lease renewals, server CPU", leases, f"over {rest:.0f} ms/s at rest")
    session.results.add("polls alone, server CPU", polls)
    session.results.add("polls and checks, server CPU", polls + checks, f"checks of {_CHECKING} agents, multiplied")
    cluster.kubectl("delete", "namespace", "simulated")
