"""CoreDNS moves to port 53 while it serves, and follows its variables."""

import re

from harness import lab, released, wait_for
from harness.cluster import changed

_ASK = "nslookup -type=a -timeout=2 -retry=1 kubernetes.default.svc.cluster.local. >/dev/null"
_SERVER = """
import socket, sys
channel = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
channel.bind((sys.argv[1], int(sys.argv[2])))
while True:
    query, peer = channel.recvfrom(512)
    question = query[12 : query.index(0, 12) + 5]
    answer = bytes.fromhex("c00c00010001000000050004") + socket.inet_aton(sys.argv[3])
    channel.sendto(query[:2] + bytes.fromhex("81800001000100000000") + question + answer, peer)
"""


def coredns(cluster):
    return cluster.get("-n", "kube-system", "deployment", "coredns")["spec"]


def test_a_released_clusters_dns_moves_to_53_without_an_outage(cluster):
    cluster.collections = released.unpack(cluster.directory)
    cluster.play("site")
    cluster.collections = None
    assert "1053" in cluster.kubectl("-n", "kube-system", "get", "service", "kube-dns", "-o", "yaml")
    cluster.pod("asker", "a1", f"while :; do {_ASK} && echo answered || echo failed; sleep 0.2; done")
    wait_for("its first answer", lambda: "answered" in cluster.kubectl("logs", "asker"))
    before = len(cluster.kubectl("logs", "asker").split())
    output = cluster.play("site")
    cluster.kubectl("-n", "kube-system", "rollout", "status", "deployment/coredns")
    old = ("-n", "kube-system", "pods", "-l", "k8s-app=kube-dns")
    wait_for("the old pods to end", lambda: len(cluster.get(*old)["items"]) == 2)
    results = cluster.kubectl("logs", "asker").split()[before:]
    cluster.remove_pods()
    print(f"\n{results.count('failed')} of {len(results)} look-ups failed")
    assert set(results) == {"answered"}
    ports = coredns(cluster)["template"]["spec"]["containers"][0]["ports"]
    assert {each["name"]: each["containerPort"] for each in ports} == {"dns": 53, "dns-tcp": 53, "metrics": 9153}
    assert "1053" not in cluster.kubectl("-n", "kube-system", "get", "service/kube-dns", "cm/coredns", "-o", "yaml")
    assert "takes that back" not in output


def test_an_autoscalers_count_stays_and_an_edit_is_taken_back_aloud(cluster):
    cluster.kubectl("-n", "kube-system", "scale", "deployment/coredns", "--replicas=3")
    assert changed(cluster.play("site")) == set()
    cluster.kubectl("-n", "kube-system", "patch", "configmap", "coredns", "-p", '{"data": {"Corefile": "# edited"}}')
    output = " ".join(cluster.play("site", "--limit", "s1", "--diff").split())
    assert "kubectl-patch has edited the ConfigMap kube-system/coredns, and this run takes that back" in output
    assert "-# edited" in output
    assert coredns(cluster)["replicas"] == 3


def test_upstreams_stub_zones_and_replicas(cluster):
    address = lab.addr("depot")
    lab.ssh("depot", "cat >/run/dns.py", stdin=_SERVER)
    for port, answer in ((53, "192.0.2.1"), (5353, "192.0.2.2")):
        lab.ssh("depot", f"systemd-run python3 /run/dns.py {address} {port} {answer}")
    cluster.variables |= {
        "keel_dns_upstreams": address,
        "keel_dns_stub_zones": {"Corp.Example.": [f"{address}:5353"]},
        "keel_dns_replicas": 1,
    }
    cluster.play("site")
    cluster.pod("resolver", "a2")

    def resolved(name):
        return re.findall(r"192\.0\.2\.\d", cluster.kubectl("exec", "resolver", "--", "nslookup", "-type=a", name))

    wait_for("the upstream's answer", lambda: resolved("www.example.") == ["192.0.2.1"])
    assert resolved("db.corp.example.") == ["192.0.2.2"]
    assert coredns(cluster)["replicas"] == 1
    cluster.remove_pods()
