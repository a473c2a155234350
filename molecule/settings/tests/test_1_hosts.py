"""Hosts as operators have them."""

import json

from harness import lab
from harness.cluster import BUSYBOX, each

HOSTS = ("s1", "a1")
LISTING = "find /etc /opt /usr/local /var/lib/kubekeel -xdev -printf '%p %s %T@\\n' 2>/dev/null | sort"


def test_one_run_names_every_problem_and_changes_nothing(cluster):
    lab.ssh("s1", "systemd-run --unit squatter python3 -m http.server 6443; ip route add 10.42.7.0/24 dev eth0")
    lab.ssh("a1", "cp /bin/sleep /srv/k3s-agent; systemd-run --unit squatter /srv/k3s-agent 600; hostname s1")
    manifest = cluster.file("kind: ConfigMap\n")
    inventory = cluster.file(
        f"[server]\ns1 keel_node_lables=a=b\n[agent]\na1 ip=192.0.2.9\n"
        f"[all:vars]\nkube_network_plugin=calico\nkeel_manifests={manifest}\n",
        ".ini",
    )
    before = each(HOSTS, LISTING)
    output = cluster.refused(
        "site", inventory=inventory, keel_token="changeme!", keel_token_dest=str(cluster.directory)
    )
    for problem in (
        "Found 10 problems. Nothing was changed.",
        "s1: keel_node_lables is not a variable of kubekeel.cluster. Did you mean keel_node_labels?",
        "a1, s1: keel_token is too weak",
        "a1, s1: kube_network_plugin belongs to another installer",
        f"keel_manifests: {manifest} has no apiVersion",
        f"keel_token_dest {cluster.directory} is a directory",
        "s1: Port 6443 is taken by python3",
        "s1: keel_pod_cidr 10.42.0.0/16 overlaps its route to 10.42.7.0/24",
        "a1: It already runs k3s-agent",
        f"a1: keel_node_ip 192.0.2.9 is not on this host, which has {lab.addr('a1')}",
        "a1, s1 have the same node name, s1. Give each its own with keel_node_name",
    ):
        assert problem in output
    assert each(HOSTS, LISTING) == before
    lab.ssh("s1", "systemctl stop squatter; ip route del 10.42.7.0/24")
    lab.ssh("a1", "systemctl stop squatter; hostname a1")


def test_a_second_interface_swap_a_resolver_stub_and_a_proxy_for_the_whole_host(cluster):
    nat = "ip link add nat type veth peer name far; ip address add 10.0.2.15/24 dev nat; ip link set nat up; "
    each(HOSTS, f"{nat} ip link set far up; ip route replace default via 10.0.2.2")
    # Real swap would be the machine's. Kubelet goes by this file.
    swaps = "Filename Type Size Used Priority\n/swapfile file 1048572 0 -2\n"
    lab.ssh("s1", "cat >/run/swaps; mount --bind /run/swaps /proc/swaps", stdin=swaps)
    stub = "mkdir -p /run/systemd/resolve; cp /etc/resolv.conf /run/systemd/resolve/; "
    lab.ssh("s1", f"{stub} echo nameserver 127.0.0.53 >/etc/resolv.conf")
    lab.ssh("s1", "systemctl set-environment HTTPS_PROXY=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9")
    by_address = cluster.file(f"[server]\n{lab.addr('s1')}\n[agent]\n{lab.addr('a1')}\n", ".ini")
    output = cluster.play("site", "--limit", lab.addr("s1"), inventory=by_address, keel_node_ip=lab.addr("s1"))
    assert f"{lab.addr('s1')} joined as s1 at {lab.addr('s1')}" in output
    assert cluster.ready_nodes() == {"s1"}
    spec = {"dnsPolicy": "Default", "terminationGracePeriodSeconds": 0}
    cluster.kubectl(
        "run", "resolver", f"--image={BUSYBOX}", f"--overrides={json.dumps({'spec': spec})}", "sleep", "999"
    )
    cluster.kubectl("wait", "--for=condition=Ready", "pod/resolver")
    assert cluster.kubectl("exec", "resolver", "--", "cat", "/etc/resolv.conf").split() == [
        "nameserver",
        "192.168.77.1",
    ]
    # The API server reaches the kubelet for this, and would not through that proxy.
    assert cluster.kubectl("logs", "resolver") == ""
