"""What policies and encryption cost: a policy's delay, new connections, throughput, and a pod's start."""

import json
import shlex
import statistics
import time
from pathlib import Path
from typing import Any

from harness import lab, released, traffic, wait_for
from harness.cluster import Cluster

from .results import POLICIES, SIMULATED_PODS
from .session import Session, blank_hosts, settle

ROWS = ("policies", "encryption", "pod-start")
_PROGRAM = "/root/network.py"
SPACES, _WRITES, _STARTS, _ROUNDS, _SECONDS = 20, 200, 15, 5, 3
_BY_HAND = """
systemd-run --collect --unit=by-hand wireguard-go --foreground wg0
until wg show wg0 >/dev/null 2>&1; do sleep 0.1; done
wg genkey | wg set wg0 listen-port 51820 private-key /dev/stdin
ip address add 172.31.0.{}/24 dev wg0; ip link set wg0 mtu 1440 up; wg show wg0 public-key
"""


def _command(job: str, *arguments: object) -> str:
    return f"python3 {_PROGRAM} {job} {shlex.quote(json.dumps(arguments))}"


def _run(host: str, job: str, *arguments: object) -> Any:
    return json.loads(lab.ssh(host, _command(job, *arguments), timeout=900).stdout)


def _sink(host: str, ip: str) -> None:
    lab.ssh(host, f"systemd-run --collect {_command('sink', ip)}")


def _memory() -> float:
    """Returns the most MiB that the join server has had since the last call."""
    folder = "/proc/$(systemctl show -P MainPID kubekeel-join)"
    return int(lab.ssh("s1", f"grep VmHWM {folder}/status; echo 5 >{folder}/clear_refs").stdout.split()[1]) / 1024


def _is_quiet() -> bool:
    """Connections are timed once the nodes have taken all the rules in."""

    def ticks() -> tuple[int, int]:
        counts = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
        return counts[3], sum(counts)

    before = ticks()
    time.sleep(2)
    idle, whole = (now - then for now, then in zip(ticks(), before, strict=True))
    return idle > 0.85 * whole


def _pod_starts(session: Session, cluster: Cluster) -> None:
    """Both clusters have one server and the same policy, and take turns."""
    old = Cluster("bench-release")
    old.directory.rmdir()
    old.directory, old.collections = cluster.directory, released.unpack(cluster.directory, released.SECOND)
    old.use(server="o1")
    old.play("site")
    times: dict[str, list[float]] = {"s1": [], "o1": []}
    for each in (cluster, old):
        each.apply(traffic.policy("open", ingress=[{}], egress=[{}]))
    for number in range(_STARTS):
        for host, each in (("s1", cluster), ("o1", old)):
            times[host].append(_run(host, "start", f"start-{number}", host, lab.addr(host)))
            each.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", f"pod/start-{number}")
    ours, theirs = (statistics.median(each) for each in times.values())
    session.results.add("a pod's start, less the release's", ours - theirs, f"{ours:.2f} s against {theirs:.2f} s")
    cluster.kubectl("delete", "pods,networkpolicies", "--all")
    lab.off("o1")


def all_policies() -> list[dict[str, Any]]:
    """Each selects its namespace's real pods, and has a set of its own in each direction."""

    def peers(number: int, key: str, value: str) -> list[dict[str, Any]]:
        spaces = [f"space-{(number + each) % SPACES}" for each in range(1 + number % 7)]
        among = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": spaces}]}
        return [{"namespaceSelector": among, "podSelector": {"matchLabels": {key: value}}}]

    found = []
    for number in range(POLICIES):
        app, ports = number // SPACES, [{"port": 7000}, {"port": "http"}]
        ingress = [{"from": peers(number, "app", f"app-{app}"), "ports": ports}]
        egress = [{"to": peers(number, "tier", f"tier-{app % 3}"), "ports": ports}, {"ports": [{"protocol": "UDP"}]}]
        found.append(traffic.policy(f"policy-{app}", f"space-{number % SPACES}", ingress=ingress, egress=egress))
    return found


def _under_policies(session: Session, cluster: Cluster) -> None:
    """The agent has a pod in each namespace, so every policy is among its rules."""
    spaces, labels = [f"space-{each}" for each in range(SPACES)], {"app": "app-9", "tier": "tier-0"}
    cluster.apply(*({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": each}} for each in spaces))
    placed = [("far", "s1", spaces[0]), ("near", "a1", spaces[0]), *(("real", "a1", each) for each in spaces)]
    pods = traffic.start(cluster, *(traffic.pod(*each, labels) for each in placed))
    far, near, real = (traffic.addresses(each)[0] for each in pods[:3])
    _sink("a1", real)
    _memory()
    before = _memory()
    _run("s1", "fill", SIMULATED_PODS, SPACES)
    for _ in range(_ROUNDS):
        for name, policies in (("a new connection, no policy", []), ("a new connection", all_policies())):
            for each in spaces:
                cluster.kubectl("delete", "--raw", f"/apis/networking.k8s.io/v1/namespaces/{each}/networkpolicies")
            if policies:
                cluster.apply(*policies)
            wait_for("the rules", lambda policies=policies: traffic.reaches(pods[1], pods[2]) == {not policies})  # type: ignore[misc]
            settle()
            wait_for("the machine to be quiet", _is_quiet, 120, interval=0)
            session.results.add(name, _run("a1", "connections", near, real, _SECONDS) * 1e6)
    cluster.apply(traffic.policy("turn", spaces[0]))
    seconds = sorted(_run("s1", "effects", far, real, spaces[0], _WRITES))
    note = f"median {statistics.median(seconds):.2f} s, longest {seconds[-1]:.2f} s"
    session.results.add("a policy's effect, 99th percentile", seconds[int(len(seconds) * 0.99) - 1], note)
    session.results.add("the join server's memory", _memory(), f"{before:.0f} MiB before the pods and policies")


def _throughput(session: Session, cluster: Cluster) -> None:
    """The tunnel that is set up by hand goes from host to host, and so has no bridge and no pod's device to pass."""
    pods = traffic.start(cluster, traffic.pod("from", "s1"), traffic.pod("to", "a1"))
    source, target = (traffic.addresses(each)[0] for each in pods)
    keys = [lab.ssh(host, _BY_HAND.format(number)).stdout.strip() for number, host in enumerate(("s1", "a1"), 1)]
    for host, other, key in (("s1", "a1", keys[1]), ("a1", "s1", keys[0])):
        lab.ssh(host, f"wg set wg0 peer {key} endpoint {lab.addr(other)}:51820 allowed-ips 172.31.0.0/24")
    for ip in (target, "172.31.0.2"):
        _sink("a1", ip)
    wait_for(
        "the sinks", lambda: [_run("s1", "gigabyte", *each, 0.1) for each in ((source, target), ("", "172.31.0.2"))]
    )
    for _ in range(_ROUNDS):
        session.results.add("a gigabyte, WireGuard by hand", _run("s1", "gigabyte", "", "172.31.0.2", _SECONDS))
        session.results.add("a gigabyte between pods", _run("s1", "gigabyte", source, target, _SECONDS))
    cluster.play("site", keel_pod_encryption=False)
    for _ in range(_ROUNDS):
        session.results.add("a gigabyte between pods, VXLAN", _run("s1", "gigabyte", source, target, _SECONDS))
    cluster.play("site", keel_pod_encryption=True)


def measure(session: Session) -> None:
    hosts = ("s1", "a1", *["o1"] * session.wants("pod-start"))
    with blank_hosts(*hosts) as cluster:
        cluster.use(server="s1", agent="a1")
        cluster.play("site")
        for host in hosts:
            lab.ssh(host, f"cat >{_PROGRAM}", stdin=Path(__file__).with_name("network_program.py").read_text())
        for row, work in (("pod-start", _pod_starts), ("encryption", _throughput), ("policies", _under_policies)):
            if session.wants(row):
                with session.attempt(row):
                    work(session, cluster)
