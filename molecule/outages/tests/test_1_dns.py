"""Look-ups go on when a node dies or is drained, and CoreDNS never asks itself."""

import re

import pytest

from harness import lab, wait_for
from harness.cluster import each

SERVERS = ("s1", "s2", "s3")
RANGES = {"keel_pod_cidr": "10.42.0.0/16,fd00:42::/56", "keel_service_cidr": "10.43.0.0/16,fd00:43::/112"}
ADDRESSES = ("10.43.0.10", "fd00:43::a")
PODS = ("-n", "kube-system", "pods", "-l", "k8s-app=kube-dns")
# It asks each address in turn, and logs when, and whether, it was answered.
ASK = """
import socket, sys, time
query = bytes.fromhex("6b6501000001000000000000") + b"\\12kubernetes\\7default\\3svc\\7cluster\\5local\\0\\0\\1\\0\\1"
def connected(address):
    channel = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    channel.settimeout(1)
    channel.connect((address, 53))
    return channel
kept = [connected(sys.argv[1]) for _ in range(6)] if sys.argv[-1] == "kept" else []
for turn in range(20000):
    channel = kept[turn % 6] if kept else connected(sys.argv[1 + turn % 2])
    began = time.time()
    try:
        channel.send(query)
        is_answered = channel.recv(512)[3] & 15 == 0
    except OSError:
        is_answered = False
    print(began, is_answered, flush=True)
    time.sleep(0.05)
"""
# Tools such as nslookup send a query again when its answer is a failure.
ASK_ONCE = """
import socket, sys
channel = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
channel.settimeout(15)
query = bytes.fromhex("6b6501000001000000000000") + b"\\3www\\7example\\0\\0\\20\\0\\1"
channel.sendto(query, (sys.argv[1], 53))
channel.recv(512)
"""


def dns_pods(cluster, on=None):
    """Returns the ready ones."""
    found = (pod for pod in cluster.get(*PODS, on=on)["items"] if "deletionTimestamp" not in pod["metadata"])
    return [pod for pod in found if any(each["ready"] for each in pod["status"].get("containerStatuses", ()))]


def dns_nodes(cluster, on=None):
    return {pod["spec"]["nodeName"] for pod in dns_pods(cluster, on)}


def replace_pods(cluster):
    old = {pod["metadata"]["uid"] for pod in dns_pods(cluster)}
    cluster.kubectl("delete", *PODS, "--wait=false")
    wait_for("new pods", lambda: len({pod["metadata"]["uid"] for pod in dns_pods(cluster)} - old) == 2)


@pytest.fixture
def askers():
    """Each runs on a host, outside Kubernetes, so that neither a drain nor a dead API ends it."""
    started = []

    def start(host, name, *, within="", kept=False):
        lab.ssh(host, "cat >/run/ask.py", stdin=ASK)
        command = f"{within} python3 /run/ask.py {' '.join(ADDRESSES)} {'kept' * kept}"
        lab.ssh(host, f"systemd-run --unit=ask-{name} -p StandardOutput=truncate:/run/ask-{name} {command}")
        started.append((host, name))

        def results():
            rows = map(str.split, lab.ssh(host, f"cat /run/ask-{name}").stdout.splitlines())
            return [(float(moment), word == "True") for moment, word in rows]

        wait_for("its first answers", lambda: len(results()) > 10)
        return results

    yield start
    for host, name in started:
        lab.ssh(host, f"systemctl stop ask-{name}")


def has_recovered(results, since):
    return sum(moment > since for moment, _ in results()) > 40 and all(answered for _, answered in results()[-40:])


def test_a_cluster_that_grows_spreads_the_pods(cluster):
    cluster.variables |= RANGES
    cluster.play("site", "--limit", "s1")
    wait_for("both pods", lambda: len(dns_pods(cluster)) == 2)
    assert dns_nodes(cluster) == {"s1"}
    cluster.play("site")
    assert len(dns_nodes(cluster)) == 2


def test_look_ups_go_on_before_kubernetes_knows_that_a_node_is_dead(cluster, askers):
    (spare,) = set(SERVERS) - dns_nodes(cluster)
    dead, left = sorted(dns_nodes(cluster))
    coredns = lab.ssh(left, "pgrep -nx coredns").stdout.strip()
    cluster.pod("client", spare)
    pod = lab.ssh(spare, "pgrep -nfx 'sleep 86400'").stdout.strip()
    within = f"nsenter --net --target {pod}"
    asking = {
        "the host": askers(spare, "host"),
        "a pod": askers(spare, "pod", within=within),
        "a pod that keeps its ports": askers(spare, "kept", within=within, kept=True),
        # A node's checks ask from its pods, and this may be the only one.
        "the pod that answers": askers(left, "itself", within=f"nsenter --net --target {coredns}"),
    }
    lab.off(dead)
    cut_at = float(lab.ssh(spare, "date +%s.%N").stdout)
    for results in asking.values():
        wait_for("answers", lambda results=results: has_recovered(results, cut_at), 25)
    assert dead in wait_for("the API", lambda: cluster.ready_nodes(on=spare), 15)
    wait_for("a new second pod", lambda: dns_nodes(cluster, on=spare) == set(SERVERS) - {dead}, 150, interval=3)
    for who, results in asking.items():
        failed = [moment - cut_at for moment, answered in results() if not answered]
        print(
            f"\n{who}: {len(failed)} of {len(results())} failed, the last {max(failed, default=0):.1f} s after the cut"
        )
    wait_for("the rules to go", lambda: "kubekeel-dns" not in lab.ssh(spare, "nft list tables").stdout)
    lab.on(dead)
    wait_for(dead, lambda: cluster.ready_nodes() == set(SERVERS), 120)
    cluster.remove_pods()


def test_the_pods_are_spread_again_without_a_playbook(cluster):
    cluster.kubectl("cordon", "s1", "s3")
    replace_pods(cluster)
    assert dns_nodes(cluster) == {"s2"}
    cluster.kubectl("uncordon", "s3")
    wait_for("a pod on s3", lambda: dns_nodes(cluster) == {"s2", "s3"})


def test_maintain_of_two_nodes_loses_no_look_up_and_leaves_the_pods_spread(cluster, askers):
    """s1 is still cordoned, so each drain gathers both pods on the other node."""
    results = askers("s1", "host")
    tasks = cluster.file([{"ansible.builtin.command": "true"}])
    cluster.play("maintain", "--limit", "s2,s3", keel_maintenance_tasks=str(tasks))
    assert dns_nodes(cluster) == {"s2", "s3"}
    assert [moment for moment, answered in results() if not answered] == []
    cluster.kubectl("uncordon", "s1")


def queries_for_outside(cluster):
    """Returns how many queries of the type TXT, which only this test asks for, all pods have had."""
    total = 0
    for pod in dns_pods(cluster):
        page = lab.ssh("s1", f"curl -sS http://{pod['status']['podIP']}:9153/metrics").stdout
        total += sum(map(int, re.findall(r'^coredns_dns_requests_total\{.*type="TXT".*\} (\d+)$', page, re.MULTILINE)))
    return total


def test_a_resolv_conf_that_comes_to_name_the_clusters_dns_starts_no_loop(cluster):
    own = "".join(f"nameserver {each}\\n" for each in (*ADDRESSES, "127.0.0.1"))
    each(SERVERS, f"old=$(cat /etc/resolv.conf); printf '{own}%s\\noptions ndots:2\\n' \"$old\" >/etc/resolv.conf")
    wait_for("the nodes to follow", lambda: each(SERVERS, "grep ndots:2 /run/kubekeel-resolv.conf"))
    replace_pods(cluster)
    new = {pod["status"]["podIP"] for pod in dns_pods(cluster)}
    # The query is sent only once, and kube-proxy learns of the new pods a moment after they are ready.
    rules = "nft list table ip kube-proxy"
    wait_for("kube-proxy", lambda: set(re.findall(r"udp dnat to (\S+):53\b", lab.ssh("s1", rules).stdout)) == new)
    lab.ssh("s1", f"python3 - {ADDRESSES[0]}", stdin=ASK_ONCE)
    assert wait_for("the query to be counted", lambda: queries_for_outside(cluster)) == 1


def test_an_operators_corefile_may_forward_to_port_1053(cluster):
    ours = cluster.get("-n", "kube-system", "configmap", "coredns")["data"]["Corefile"]
    metadata = {"name": "coredns", "namespace": "kube-system"}
    theirs = {"Corefile": ours.replace("/etc/resolv.conf", f"{lab.addr('s1')}:1053")}
    assert theirs["Corefile"] != ours
    manifest = cluster.file({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": theirs})
    cluster.variables["keel_manifests"] = [str(manifest)]
    cluster.play("site")
    assert cluster.get("-n", "kube-system", "service", "kube-dns")["spec"]["ports"][0]["targetPort"] == 53
    assert "The cluster is healthy." in cluster.play("status")
