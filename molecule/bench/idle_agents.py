"""The CPU that idle agents cost a server, with policies and encryption on, against their kubelets' lease renewals."""

import ipaddress
import json
import re
import secrets
import time
from pathlib import Path
from typing import Any

from harness import lab, wait_for
from harness.cluster import BALANCER_SOCKET, PKI, Cluster, backends, each

from . import host_cpu, network
from .host_cpu import Used
from .session import AGENT, HOSTS, SERVERS, Session, blank_hosts

ROWS = ("idle-agents",)
AGENTS = 1000
_POD_CIDR = "10.32.0.0/13"
# No simulated agent renews a Lease while ours are measured.
VARIABLES = {"keel_pod_cidr": _POD_CIDR, "keel_controller_manager_args": {"node-monitor-grace-period": "1h"}}
# The real agent takes these addresses for its own.
_ADDRESSES = ipaddress.ip_network("198.18.0.0/20")
# A question about rules is held for 12 s, so the time is a multiple of that.
_SECONDS, _START_SECONDS = 36, 14
# The other processes would only add to the baseline.
_BEARING_LEASES = ("apiserver", "etcd", "join")
_PYTHON = "env PYTHONPATH=$(ls -t /opt/kubekeel/node/*.pyz | head -1) python3"
_IS_LOADING = "systemctl is-active --quiet load || { journalctl -u load -o cat | tail -40 >&2; false; }"
_STATISTICS = "/run/checks-statistics.sock"


def _checks(server: str, agents: list[dict[str, Any]]) -> str:
    """Returns the real agent's configuration of HAProxy, with that server in it once for each agent."""
    text = lab.ssh(AGENT, "cat /etc/kubekeel/current/haproxy.cfg").stdout
    shared, *backends = text.split("\nbackend check-")
    backend = next(found for found in backends if found.startswith(f"{server}\n")).removeprefix(server)
    address = re.search(rf"^  server {server} (.*)$", shared, re.MULTILINE)
    assert address, shared
    lines = "".join(f"  server {agent['name']} {address[1]}\n" for agent in agents)
    shared = re.sub(r"(^  server .*\n)+", lines, shared, flags=re.MULTILINE).replace(":6444", ":16444")
    shared = shared.replace(BALANCER_SOCKET, _STATISTICS).replace("/run/kubekeel-lb-", "/run/simulated-")
    # Real agents have not all started at one moment.
    shared = re.sub(r"max-spread-checks .*", "max-spread-checks 1s", shared)
    return shared + "".join(f"\nbackend check-{agent['name']}\n  source {agent['ip']}{backend}" for agent in agents)


def _assert_all_up() -> None:
    states = [row["status"] for row in backends(AGENT, path=_STATISTICS).values()]
    assert states == ["UP"] * AGENTS, f"The checks end in {set(states)}."


def _under(load: str, server: str, start_seconds: float) -> Used:
    lab.ssh(AGENT, f"rm -f /run/load.ready; systemd-run --unit load {_PYTHON} /run/load.py {load}")
    lab.ssh(AGENT, f"until test -e /run/load.ready; do {_IS_LOADING} || exit; sleep 0.5; done", timeout=300)
    time.sleep(start_seconds)
    used = host_cpu.over(server, _SECONDS)
    lab.ssh(AGENT, f"{_IS_LOADING} && systemctl stop load")
    return used


def _populate(cluster: Cluster, job: dict[str, Any]) -> dict[str, Any]:
    spaces = [f"space-{number}" for number in range(network.SPACES)]
    cluster.apply(*({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in spaces))
    cluster.apply(*network.all_policies())
    wait_for("the last namespace's account", lambda: cluster.get("-n", spaces[-1], "serviceaccount", "default"))
    lab.ssh(SERVERS[0], "cat >/run/nodes.py", stdin=Path(__file__).with_name("idle_nodes_program.py").read_text())
    order = {**job, "model": AGENT, "pod_cidr": _POD_CIDR, "spaces": len(spaces)}
    made = json.loads(lab.ssh(SERVERS[0], f"{_PYTHON} /run/nodes.py", stdin=json.dumps(order)).stdout)
    peers = {AGENTS + len(HOSTS) - 1}
    wait_for("every peer", lambda: set(map(int, each(HOSTS, "wg show keel.wg peers | wc -l").values())) == peers, 120)
    return {**job, **made}


def on_cluster(session: Session, cluster: Cluster) -> None:
    """The measured server is one with a pod of CoreDNS, which every agent probes."""
    cluster.kubectl("-n", "kube-system", "rollout", "status", "deployment/coredns")
    dns = cluster.get("-n", "kube-system", "pods", "-l", "k8s-app=kube-dns")["items"]
    server = max({pod["spec"]["nodeName"] for pod in dns} & set(SERVERS))
    job: dict[str, Any] = {
        "agents": [{"name": f"idle-{number}", "ip": str(_ADDRESSES[1 + number])} for number in range(AGENTS)],
        "servers": [lab.addr(name) for name in SERVERS],
        "measured": lab.addr(server),
        "dns_pods": [pod["status"]["podIP"] for pod in dns if pod["spec"]["nodeName"] == server],
        "password": secrets.token_hex(24),
    }
    cluster.kubectl("create", "namespace", "simulated")
    each(SERVERS, f"ip route add {_ADDRESSES} via {lab.addr(AGENT)}")
    lab.ssh(AGENT, f"ip route add local {_ADDRESSES} dev lo; cat >/run/load.json", stdin=json.dumps(job))
    lab.ssh(AGENT, "cat >/run/admin.pem", stdin=lab.ssh(server, f"cat {PKI}/admin.crt {PKI}/admin.key").stdout)
    lab.ssh(AGENT, "cat >/run/load.py", stdin=Path(__file__).with_name("idle_agents_program.py").read_text())
    rest = host_cpu.over(server, _SECONDS)
    in_kernel = AGENTS * float(lab.ssh(AGENT, f"{_PYTHON} /run/load.py bare-connect").stdout)
    leases = _under("leases", server, 3).above(rest)
    note = f"on {server}, over {rest.total() / rest.seconds:.0f} ms/s at rest: {leases.shares(leases.seconds)}"
    session.results.add("lease renewals, server CPU", leases.total(_BEARING_LEASES) / leases.seconds, note)

    job = _populate(cluster, job)
    lab.ssh(AGENT, "cat >/run/load.json", stdin=json.dumps(job))
    lab.ssh(AGENT, "cat >/run/checks.cfg", stdin=_checks(server, job["agents"]))
    lab.ssh(AGENT, "systemd-run --unit checks -p LimitNOFILE=65536 /usr/sbin/haproxy -db -f /run/checks.cfg")
    time.sleep(_START_SECONDS)
    ours = _under("ours", server, _START_SECONDS).above(rest)
    _assert_all_up()
    lab.ssh(AGENT, "systemctl stop checks")
    note = f"{ours.shares(ours.seconds)}, the checks' bare connections {in_kernel:.0f}"
    session.results.add("idle agents, server CPU", ours.total() / ours.seconds + in_kernel, note)


def measure(session: Session) -> None:
    with blank_hosts(*HOSTS) as cluster:
        cluster.use(server=" ".join(SERVERS), agent=AGENT)
        cluster.play("site", **VARIABLES)
        on_cluster(session, cluster)
