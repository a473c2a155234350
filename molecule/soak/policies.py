"""NetworkPolicies between two pods on each node, of which one keeps trying the other's ports on every node."""

from collections.abc import Collection, Iterable
from typing import Any

from harness import lab, traffic, wait_for
from harness.cluster import Cluster, each

from . import workload
from .schedule import HOSTS

# One of the two doors is open, and a change of the policy opens the other instead.
DOORS = (8081, 8082)
# The guarded pod's node must always deny the first, and the caller's node the second.
_NO_INGRESS, _NO_EGRESS = 8083, 8084
_PORTS = (*DOORS, _NO_INGRESS, _NO_EGRESS)
# This folder is on each host's disk, so that a power cut loses no evidence.
_FOLDER = "/var/lib/soak"
_SERVE = f"""mkdir /tmp/www; echo ok >/tmp/www/index.html
for port in {" ".join(map(str, _PORTS))}; do httpd -f -p $port -h /tmp/www & done; wait"""
# Each turn adds a line: the time, and each ADDRESS:PORT that has answered.
_CALL = f"""while sleep 0.2; do
  answers=$(curl --parallel --parallel-immediate -s -m 1 -o /dev/null -w '%{{http_code}} %{{url_effective}}\\n' \\
    "http://{{$(cat /seen/targets)}}:[{_PORTS[0]}-{_PORTS[-1]}]/" 2>/dev/null | grep ^200 | cut -d/ -f3)
  echo $(date +%X) $answers >>/seen/answers
done"""
_EFFECT_SECONDS = 120


def breaches(lines: Iterable[str], denied: Collection[int]) -> list[str]:
    return [
        f"{answer} at {time}"
        for time, *answers in map(str.split, lines)
        for answer in answers
        if int(answer.rpartition(":")[2]) in denied
    ]


def has_exact_turn(lines: Iterable[str], targets: Collection[str], ports: Collection[int]) -> bool:
    """Tells whether in one turn each of those ports has answered at each target, and nothing else."""
    wanted = {f"{target}:{port}" for target in targets for port in ports}
    return any(set(line.split()[1:]) == wanted for line in lines)


def _policies(door: int) -> list[dict[str, Any]]:
    guarded, caller = ({"matchLabels": {"app": name}} for name in ("guarded", "caller"))
    ingress = {"from": [{"podSelector": caller}], "ports": [{"port": door}, {"port": _NO_EGRESS}]}
    egress = {"ports": [{"port": DOORS[0], "endPort": _NO_INGRESS}, {"protocol": "UDP"}]}
    return [
        traffic.policy("guarded", workload.NAMESPACE, guarded, policyTypes=["Ingress"], ingress=[ingress]),
        traffic.policy("caller", workload.NAMESPACE, caller, policyTypes=["Egress"], egress=[egress]),
    ]


class Policies:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._service = cluster, ""
        # This is None after a restore, which brings back the snapshot's door.
        self._door: int | None = DOORS[0]
        self._denied: set[int] = set()
        self._breaches: list[str] = []
        self.turns = dict.fromkeys(HOSTS, 0)

    def _read(self, host: str) -> list[str]:
        lines = lab.ssh(host, f"tail -n +{self.turns[host] + 1} {_FOLDER}/answers").stdout.splitlines()
        self.turns[host] += len(lines)
        self._breaches += (f"from {host} to {each}" for each in breaches(lines, self._denied))
        return lines

    def judge_so_far(self, hosts: Iterable[str] = HOSTS) -> None:
        for host in hosts:
            self._read(host)
        count = len(self._breaches)
        assert not count, f"{count} connections that a policy denies got through, such as {self._breaches[:10]}"

    def _targets(self, hosts: tuple[str, ...]) -> tuple[str, ...]:
        """Through the Service, the callers also reach a pod that is made during a round."""
        pods = self._cluster.get("-n", workload.NAMESPACE, "pods", "-l", "app=guarded")["items"]
        found = {pod["spec"].get("nodeName"): pod["status"].get("podIP") for pod in pods}
        assert all(map(found.get, hosts)), f"The guarded pods are {found}."
        return self._service, *(found[host] for host in hosts)

    def _await(self, hosts: tuple[str, ...], ports: Collection[int]) -> None:
        told: tuple[str, ...] = ()
        waiting: dict[str, list[str]] = {}

        def is_in_effect() -> bool:
            nonlocal told, waiting
            if (targets := self._targets(hosts)) != told:
                each(HOSTS, f"cd {_FOLDER} && echo {','.join(targets)} >targets.new && mv targets.new targets")
                told, waiting = targets, {host: [] for host in hosts}
            for host in list(waiting):
                lines = self._read(host)
                waiting[host] = lines[-1:] or waiting[host]
                if has_exact_turn(lines, targets, ports):
                    del waiting[host]
            assert not waiting, f"The targets are {targets}, and the last turns {waiting}."
            return True

        wait_for(f"the ports {ports}, and no others, to answer every caller", is_in_effect, _EFFECT_SECONDS)

    def start(self, hosts: tuple[str, ...]) -> None:
        """Every port answers first, which shows that the callers would see a breach."""
        each(HOSTS, f"mkdir -p {_FOLDER} && touch {_FOLDER}/answers")
        ports, everywhere = [{"name": f"p{port}", "port": port} for port in _PORTS], [{"operator": "Exists"}]
        self._cluster.apply(
            workload.document("Service", "guarded", spec={"selector": {"app": "guarded"}, "ports": ports}),
            workload.daemon("guarded", _SERVE, _FOLDER, tolerations=everywhere),
            workload.daemon("caller", _CALL, _FOLDER, tolerations=everywhere),
        )
        self._service = self._cluster.get("-n", workload.NAMESPACE, "service", "guarded")["spec"]["clusterIP"]
        self._await(hosts, _PORTS)
        self._cluster.apply(*_policies(DOORS[0]))
        self.check(hosts)

    def expect_restore(self) -> None:
        self.judge_so_far()
        self._denied -= set(DOORS)
        self._door = None

    def change(self, server: str, struck: str) -> None:
        """The struck host may be off, so its answers are read once it is back."""
        door = DOORS[self._door == DOORS[0]]
        self.judge_so_far(host for host in HOSTS if host != struck)
        self._denied -= set(DOORS)
        self._door = door
        wait_for(f"{server} to take the policy", lambda: self._cluster.apply(_policies(door)[0], on=server) is None, 90)

    def check(self, hosts: tuple[str, ...]) -> None:
        self.judge_so_far()
        if self._door is None:
            spec = self._cluster.get("-n", workload.NAMESPACE, "networkpolicy", "guarded")["spec"]
            self._door = int(spec["ingress"][0]["ports"][0]["port"])
        self._await(hosts, [self._door])
        self.judge_so_far()
        self._denied = set(_PORTS) - {self._door}
