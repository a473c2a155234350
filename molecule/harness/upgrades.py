"""What the scenarios `upgrade` and `trial` look at, on their servers u1 to u3 and the agent v1."""

import contextlib
import json
import secrets

from . import lab
from .cluster import BUSYBOX
from .standby import new_token, write_join_file
from .waiting import wait_for

SERVERS = ("u1", "u2", "u3")


def kubelets(cluster):
    return {
        each["metadata"]["name"]: each["status"]["nodeInfo"]["kubeletVersion"][1:]
        for each in cluster.get("nodes")["items"]
    }


def _versions(cluster, servers):
    return [json.loads(cluster.kubectl("get", "--raw", "/version", on=host)) for host in servers]


def api_servers(cluster, servers=SERVERS):
    return [told["gitVersion"][1:] for told in _versions(cluster, servers)]


def run_as(cluster, servers=SERVERS):
    """The minor versions that the API servers behave as."""
    return {f"1.{told['emulationMinor']}" for told in _versions(cluster, servers)}


def start_workload(cluster):
    labels, metadata = {"app": "web"}, {"name": "web"}
    container = {
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-c", "echo ok >/tmp/index.html; httpd -f -p 8080 -h /tmp"],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1},
    }
    # It ignores SIGTERM, and so serves until kube-proxy has dropped it.
    template = {"metadata": {"labels": labels}, "spec": {"terminationGracePeriodSeconds": 4, "containers": [container]}}
    selector = {"matchLabels": labels}
    cluster.apply(
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": metadata,
            "spec": {"replicas": 2, "selector": selector, "template": template},
        },
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata,
            "spec": {"selector": selector, "minAvailable": 1},
        },
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata,
            "spec": {"selector": labels, "ports": [{"port": 8080}]},
        },
    )
    cluster.kubectl("rollout", "status", "deployment/web")


@contextlib.contextmanager
def _repeating(host, command, times, pause):
    """Afterwards the list has the lines that the command printed."""
    # A stopped unit whose child outlived its shell can stay loaded, so no name is used twice.
    lines, unit = [], f"repeat-{secrets.token_hex(3)}"
    loop = f"for i in $(seq {times}); do {command}; sleep {pause}; done >/run/{unit}.log"
    lab.ssh(host, f"cat >/run/{unit}.sh; systemd-run --collect --unit {unit} sh /run/{unit}.sh", stdin=loop)
    try:
        yield lines
    finally:
        lines += lab.ssh(host, f"systemctl stop {unit}; cat /run/{unit}.log").stdout.splitlines()


@contextlib.contextmanager
def serving(cluster):
    """Asserts that the workload answers each of v1's requests."""
    ask = f"curl -sS -m 3 http://{cluster.get('service', 'web')['spec']['clusterIP']}:8080/"
    wait_for("the Service", lambda: lab.ssh("v1", ask).stdout == "ok\n")
    with _repeating("v1", f"{ask} 2>&1", 4000, 0.25) as answers:
        yield
    print(f"the Service answered {answers.count('ok')} of {len(answers)} requests")
    assert set(answers) == {"ok"}


def prepare(cluster, hosts, version):
    """Boots hosts as from an image that was prepared with that version."""
    lab.up(*hosts.split())
    cluster.play("prepare", inventory=cluster.inventory_of(agent=hosts), keel_kubernetes_version=version)


def join_without_ssh(cluster, *hosts):
    token = new_token(cluster)
    for host in hosts:
        write_join_file(host, urls=list(SERVERS), token=token)
    wait_for(f"{hosts} to be Ready", lambda: set(hosts) <= cluster.ready_nodes(), 240)


@contextlib.contextmanager
def watching_nodes():
    """Afterwards the list has each state in which a Node has been: its name, kubelet, and whether it took pods."""
    states, columns = [], "{.metadata.name} {.status.nodeInfo.kubeletVersion} {.spec.unschedulable} {.spec.taints}"
    template = f'{columns} {{.status.conditions[?(@.type=="Ready")].status}}{{"\\n"}}'
    lab.ssh("u1", "cat >/run/nodes.template", stdin=template)
    watch = "kubekeel kubectl get nodes --watch -o jsonpath-file=/run/nodes.template"
    with _repeating("u1", watch, 200, 0.2) as lines:
        yield states
    for line in lines:
        name, version, cordoned, *taints, ready = line.split(" ")
        states.append((name, version[1:], ready == "True" and not cordoned and '"NoSchedule"' not in "".join(taints)))
