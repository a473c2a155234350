"""Policies hold for new pods, for reused addresses, and while parts of the cluster are down."""

import re
import shlex

import pytest

from harness import lab, traffic, wait_for
from harness.cluster import PKI, changed, words
from harness.traffic import addresses, netns, pod, policy, reaches

FRIENDS = policy(
    "friends",
    pods={"matchLabels": {"app": "db"}},
    ingress=[{"from": [{"podSelector": {"matchLabels": {"app": "friend"}}}]}],
)


@pytest.fixture
def three(cluster, pods):
    """Only `friend` may reach `db`. The stranger is on its node."""
    db, friend, stranger = pods(
        *(pod(name, node, labels={"app": name}) for name, node in (("db", "a1"), ("friend", "a2"), ("stranger", "a1")))
    )
    wait_for("the pods to answer", lambda: reaches(stranger, db) == {True})
    cluster.apply(FRIENDS)
    wait_for("the policy to hold", lambda: (reaches(friend, db), reaches(stranger, db)) == ({True}, {False}), 10)
    return db, friend, stranger


def inside(found, script, **options):
    """As a pod with NET_ADMIN could."""
    return lab.ssh(found["spec"]["nodeName"], f"nsenter --net={netns(found)} sh -e", stdin=script, **options)


def dropped(host):
    page = lab.ssh(host, f"curl -s http://{lab.addr(host)}:9346/metrics").stdout
    return {name: int(count) for name, count in re.findall(r'dropped_packets_total\{reason="(\w+)"\} (\d+)', page)}


def test_a_new_pod_is_covered_from_its_first_packet(cluster, pods):
    script = f"nc -w 1 {lab.addr('n1')} 80 </dev/null && echo open || echo closed"
    for number in range(4):
        labels, is_denied = {"round": str(number)}, number > 0
        denial = [policy(f"first-{number}", pods={"matchLabels": labels}, policyTypes=["Egress"])] * is_denied
        cluster.apply(*denial, pod(f"first-{number}", "a1", labels=labels, script=script, restartPolicy="Never"))
        said = wait_for(
            "its first connection", lambda number=number: cluster.kubectl("logs", f"first-{number}").split()
        )
        assert said[-1] == ("closed" if is_denied else "open")


def test_a_nodes_probes_pass_and_a_pod_that_may_reach_nothing_does_not_reach_its_node(cluster, pods):
    cluster.apply(policy("deny", policyTypes=["Ingress", "Egress"]))
    document = pod("probed", "a1", script="httpd -f -p 8080")
    document["spec"]["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}
    (found,) = pods(document)
    cluster.kubectl("wait", "--for=condition=Ready", "pod/probed")
    assert reaches(found, [lab.addr("a1"), lab.addr("a1", ipv6=True)], port=22) == {False}
    cluster.kubectl("delete", "networkpolicy", "deny")
    wait_for("its node", lambda: reaches(found, [lab.addr("a1"), lab.addr("a1", ipv6=True)], port=22) == {True}, 10)


def test_a_new_policy_ends_open_connections_and_its_drops_are_counted(cluster, pods):
    db, stranger = pods(pod("db", "a1", labels={"app": "db"}), pod("stranger", "a2"))
    wait_for("the pods to answer", lambda: reaches(stranger, db) == {True})
    before = wait_for("the metrics", lambda: dropped("a1"))["ingress"]
    with traffic.steady(stranger, db) as flow:
        cluster.apply(FRIENDS)
        wait_for("the drops to be counted", lambda: dropped("a1")["ingress"] > before + 100, 90)
    assert (flow.answers > 0, flow.connection_lasts) == (True, False)


def test_a_pod_cannot_pass_for_another(cluster, three, pods):
    db, _, stranger = three
    (near,) = pods(pod("near", "a1", labels={"app": "friend"}))
    wait_for("a friend on the same node", lambda: reaches(near, db) == {True})
    mac = inside(db, "ip -brief link show eth0").stdout.split()[2]
    link_local = inside(db, "ip -6 -brief address show eth0 scope link").stdout.split()[2].partition("/")[0]
    receive = (
        'import socket; s = socket.socket(10, 2); s.bind(("::", 99))\nwhile 1: print(s.recv(99).decode(), flush=True)'
    )
    listen = f"nsenter --net={netns(db)} timeout 3 python3 -c {shlex.quote(receive)}"
    send = f"""python3 - <<END
import socket
def send(word, target, source=""):
    s = socket.socket(10 if ":" in target else 2, 2)
    s.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    s.setsockopt(socket.SOL_IP, 19, 1)
    s.bind((source, 0))
    s.sendto(word.encode(), socket.getaddrinfo(target, 99)[0][4])
send("own-address", "{addresses(db)[0]}")
for source, target in zip({addresses(near)}, {addresses(db)}):
    send("forged", target, source)
send("broadcast", "{addresses(db)[0].rpartition(".")[0]}.255")
send("link-local", "{link_local}%eth0")
send("multicast", "ff02::1%eth0", "{addresses(stranger)[1]}")
END"""
    for ip in (*addresses(db), link_local):
        inside(stranger, f"ip neighbour replace {ip} lladdr {mac} dev eth0")
    script = f"{listen} & sleep 1; nsenter --net={netns(stranger)} {send}\nwait"
    assert lab.ssh("a1", script).stdout.split() == []
    # Without the policy, only what is forged stays out.
    cluster.kubectl("delete", "networkpolicy", "friends")
    wait_for("the policy to end", lambda: reaches(stranger, db) == {True})
    assert set(lab.ssh("a1", script).stdout.split()) == {"own-address", "broadcast", "multicast"}


def test_a_flush_of_the_firewall_lets_nothing_through(three):
    db, friend, stranger = three
    with traffic.steady(stranger, db) as near, traffic.steady(friend, db) as allowed:
        for _ in range(3):
            lab.ssh("a1", "nft flush ruleset")
            wait_for("the rules", lambda: lab.ssh("a1", "nft list chain ip kubekeel to_pod"), 10, interval=0.1)
    assert (near.answers, near.sent > 50) == (0, True)
    assert allowed.connection_lasts
    wait_for("kube-proxy's rules", lambda: lab.ssh("a1", "kubekeel status"))


def test_a_new_pod_does_not_get_the_address_that_a_stale_node_still_allows(cluster, three, pods):
    db, friend, _ = three
    lab.ssh("a1", "systemctl stop kubekeel-sync")
    try:
        assert reaches(friend, db) == {True}
        cluster.kubectl("delete", "pod", "friend")
        # host-local alone would now give the same address again.
        before = addresses(friend)[0].rpartition(".")
        lab.ssh("a2", f"printf {before[0]}.{int(before[2]) - 1} >/run/kubekeel-ipam/kubekeel/last_reserved_ip.0")
        (heir,) = pods(pod("heir", "a2"))
        assert not set(addresses(heir)) & set(addresses(friend))
        assert reaches(heir, db) == {False}
    finally:
        lab.ssh("a1", "systemctl start kubekeel-sync")
    wait_for(
        "the address to leave the rules",
        lambda: addresses(friend)[0] + " " not in lab.ssh("a1", "nft list table ip kubekeel").stdout.replace(",", " "),
    )


def test_the_last_rules_hold_with_every_server_down(cluster, three):
    db, friend, stranger = three
    lab.off("s1")
    try:
        for command in ("true", "nft flush ruleset", "systemctl restart kubekeel-sync"):
            lab.ssh("a1", command)
            wait_for("the friend", lambda: reaches(friend, db) == {True}, 15)
            assert reaches(stranger, db) == {False}
        old = netns(db)
        sandbox = lab.ssh("a1", f"head -1 /run/kubekeel-ipam/kubekeel/{addresses(db)[0]}").stdout.strip()
        lab.ssh("a1", f"ctr -n k8s.io tasks kill --signal=KILL {sandbox}")
        wait_for("a new sandbox", lambda: netns(db) != old, 120)
        traffic.serve("a1", addresses(db))
        wait_for("the friend, at the same address", lambda: reaches(friend, db) == {True}, 60)
        assert reaches(stranger, db) == {False}
        lab.off("a1")
        lab.on("a1")
        lab.ssh("n1", f"ip route replace 10.42.0.0/16 via {lab.addr('a1')}")
        wait_for(
            "the rules after a boot", lambda: "drop" in lab.ssh("a1", "nft list chain ip kubekeel arriving").stdout, 20
        )
        assert friend["metadata"]["uid"] not in lab.ssh("a1", "cat /var/lib/kubekeel/pod-*.json").stdout
    finally:
        lab.on("s1")
    wait_for("the pods after the boot", lambda: netns(db) and netns(stranger), 180)
    traffic.serve("a1", addresses(db))
    wait_for("the friend, at the same address", lambda: reaches(friend, db) == {True}, 60)
    assert reaches(stranger, db) == {False}


def test_no_pod_starts_without_its_rules_and_status_says_why(cluster, pods):
    lab.ssh("s1", "systemctl stop kubekeel-join")
    try:
        cluster.apply(pod("held", "a2"))
        wait_for("the reason", lambda: "has no network rules yet" in cluster.kubectl("describe", "pod", "held"), 90)
        assert "it gets no network rules from a server" in lab.ssh("a2", "kubekeel status", check=False).stdout
    finally:
        lab.ssh("s1", "systemctl start kubekeel-join")
    cluster.kubectl("wait", "--for=condition=Ready", "pod/held", "--timeout=25s")


def test_status_tries_enforcement(cluster, pods):
    # The chain keeps its number of rules, so the sync service does not notice.
    handle = re.search(r"jump from_pod # handle (\d+)", lab.ssh("a2", "nft -a list chain ip kubekeel input").stdout)[1]
    lab.ssh("a2", f"nft replace rule ip kubekeel input handle {handle} accept")
    assert "a2: it does not enforce network policies" in words(cluster.refused("status"))
    lab.ssh("a2", "systemctl restart kubekeel-sync")
    wait_for("the node", lambda: lab.ssh("a2", "kubekeel status"))


def test_a_cluster_that_denies_by_default_everywhere_is_healthy(cluster, pods):
    pods(*(pod(node, node) for node in ("s1", "a1", "a2")))
    dns = {"matchLabels": {"k8s-app": "kube-dns"}}
    cluster.apply(
        *(policy("deny", each, policyTypes=["Ingress", "Egress"]) for each in ("default", "kube-system")),
        policy("dns", "kube-system", dns, ingress=[{"from": [{"namespaceSelector": {}}]}], egress=[{}]),
    )
    cluster.play("status")
    assert changed(cluster.play("site")) == set()


def test_an_agent_cannot_read_the_pods_of_other_nodes(three):
    for leaf in ("kubelet", "kube-proxy"):
        ask = f"curl -sk -o /dev/null -w '%{{http_code}}' --cert {PKI}/{leaf}.crt --key {PKI}/{leaf}.key https://127.0.0.1:6444"
        for path in ("/api/v1/pods", "/apis/networking.k8s.io/v1/networkpolicies"):
            assert lab.ssh("a2", ask + path).stdout == "403"
    assert addresses(three[0])[0] not in lab.ssh("a2", "cat /var/lib/kubekeel/pod-rules.json").stdout
