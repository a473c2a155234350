"""CoreDNS listens on port 53, and follows its variables."""

import re

from harness import lab, wait_for
from harness.cluster import changed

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


def test_the_pods_listen_on_53(cluster):
    output = cluster.play("site")
    ports = coredns(cluster)["template"]["spec"]["containers"][0]["ports"]
    assert {each["name"]: each["containerPort"] for each in ports} == {"dns": 53, "dns-tcp": 53, "metrics": 9153}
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
