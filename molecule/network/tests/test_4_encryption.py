"""Pod traffic between nodes is encrypted, and stays up while its keys and its tunnel change."""

import contextlib
import shlex

import pytest

from harness import lab, traffic, wait_for
from harness.cluster import block, each, unblock, words
from harness.standby import new_token, write_join_file
from harness.traffic import addresses, key, netns, peers, pod, reaches

NODES = ("s1", "a1", "a2")
# This sends one VXLAN packet to a node, with a datagram inside from an address of the pod network to a pod.
_FORGE = """
import socket, struct, sys
node, source, target = sys.argv[1:]
header = struct.pack("!BBHIBBH4s4s", 0x45, 0, 34, 0, 64, 17, 0, socket.inet_aton(source), socket.inet_aton(target))
total = sum(struct.unpack("!10H", header))
header = header[:10] + struct.pack("!H", ~((total & 65535) + (total >> 16)) & 65535) + header[12:]
frame = b"\\x0a\\x6b" + socket.inet_aton(node) + b"\\x02" * 6 + b"\\x08\\0" + header + struct.pack("!4H", 99, 99, 14, 0)
socket.socket(2, 2).sendto(struct.pack("!II", 8 << 24, 1 << 8) + frame + b"forged", (node, 8472))
"""


@pytest.fixture
def pair(pods):
    found = pods(pod("one", "a1"), pod("other", "a2", labels={"app": "other"}))
    wait_for("the pods to answer", lambda: reaches(*found) == {True})
    return found


def arrives(pair, host, in_pod=None):
    """Returns whether a VXLAN packet from that host, or from a pod there, is delivered to the second pod."""
    count = f"nsenter --net={netns(pair[1])} nstat -asz UdpNoPorts | grep -o ' [0-9][0-9]* '"
    before = int(lab.ssh("a2", count).stdout)
    enter = f"nsenter --net={netns(in_pod)}" if in_pod else ""
    source = addresses(pair[0])[0]
    lab.ssh(host, f"{enter} python3 -c {shlex.quote(_FORGE)} {lab.addr('a2')} {source} {addresses(pair[1])[0]}")
    return int(lab.ssh("a2", count).stdout) > before


def seen(pair):
    with traffic.capture() as found:
        assert reaches(*pair, "UDP") == {True}
    return vars(found)


@contextlib.contextmanager
def without_a_gap(cluster, pair):
    """The large datagrams are cut up by either tunnel, so they also show a wrong MTU."""
    ports = [{"name": each.lower(), "port": 80, "protocol": each} for each in ("TCP", "UDP")]
    spec = {"selector": {"app": "other"}, "ports": ports}
    # Just after a restart of the controller manager, an earlier Service of the same name would still have its endpoint.
    name = f"other-{pair[1]['metadata']['uid']}"
    cluster.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    service = cluster.get("service", name)["spec"]["clusterIP"]
    host = {"spec": {"nodeName": "a1"}, "status": {"podIPs": [{"ip": lab.addr("a1")}]}}
    wait_for("the Service", lambda: reaches(host, [service]) == {True})
    with contextlib.ExitStack() as stack:
        flows = [stack.enter_context(traffic.steady(*pair, family, size)) for family in (0, 1) for size in (100, 4000)]
        flows.append(stack.enter_context(traffic.steady(host, service)))
        yield
    print("longest gaps:", *(f"{each.gap:.2f}" for each in flows), end=" ")
    assert all(each.gap < 2 and each.connection_lasts for each in flows), flows
    now = [cluster.get("pod", each["metadata"]["name"])["status"]["containerStatuses"] for each in pair]
    assert now == [each["status"]["containerStatuses"] for each in pair]


def test_the_wire_shows_no_payload_and_vxlan_is_taken_from_nobody(pair):
    found = seen(pair)
    assert (found["payload"], "8472" in found, found["8473"] > 0) == (0, False, True)
    assert not any(arrives(pair, host) for host in ("n1", "a1"))


def test_nothing_leaks_while_wireguard_is_gone_and_it_comes_back(pair):
    with traffic.capture() as found, traffic.steady(*pair) as flow:
        for command in ("systemctl kill --signal=KILL kubekeel-wireguard", "systemctl stop kubekeel-wireguard"):
            lab.ssh("a1", command)
            wait_for("the tunnel", lambda: reaches(*pair) == {True}, 20)
    assert (found.payload, flow.connection_lasts) == (0, True)


@pytest.mark.parametrize("playbook", ["renew_certs", "rotate_ca"])
def test_the_keys_are_replaced_under_traffic(cluster, pair, playbook):
    before = set(map(key, NODES))
    with without_a_gap(cluster, pair):
        cluster.play(playbook)
        wait_for("new keys", lambda: not before & {*map(key, NODES), *peers("a1"), *peers("a2")}, 15)
        assert reaches(*pair) == {True}
    private = lab.ssh("a1", "wg show keel.wg private-key").stdout.strip()
    assert private not in cluster.kubectl("get", "nodes", "-o", "json")


def test_the_way_back_waits_for_its_port_too(cluster, pair):
    block("a2", "udp dport 8472 drop")
    with without_a_gap(cluster, pair):
        output = words(cluster.refused("site", keel_pod_encryption=False))
        assert "still encrypted: 8472/udp carries nothing between a1 and a2; a2 and s1" in output
        assert seen(pair)["payload"] == 0
        unblock("a2")
        cluster.play("site", keel_pod_encryption=False)
        wait_for("WireGuard to end", lambda: not any(each(NODES, "ip -brief link | grep keel.wg || true").values()), 15)
    assert seen(pair)["payload"] > 0


def test_without_encryption_tunnel_packets_count_only_from_nodes(pair):
    assert arrives(pair, "a1")
    assert not arrives(pair, "n1")
    assert not arrives(pair, "a1", in_pod=pair[0])
    assert not arrives(pair, "a2", in_pod=pair[1])


def test_no_traffic_moves_before_every_pair_has_shaken_hands(cluster, pair):
    block("a1", f"ip daddr {lab.addr('a2')} udp dport 8473 drop")
    with without_a_gap(cluster, pair):
        output = words(cluster.refused("site", keel_pod_encryption=True))
        assert "stays on VXLAN: 8473/udp carries nothing between a1 and a2." in output
        assert traffic.tunnels_in_use(cluster) == {"vxlan"}
        assert "NOT encrypted" in cluster.play("status")
        unblock("a1")
        cluster.play("site")
    assert seen(pair)["payload"] == 0


def test_an_agent_joins_without_ssh_and_loses_its_peers_when_it_is_revoked(cluster, pair, pods):
    lab.up("x1")
    cluster.play("prepare", inventory=cluster.inventory_of(agent="x1"))
    write_join_file("x1", urls="s1", token=new_token(cluster))
    wait_for("x1 to be Ready", lambda: "x1" in cluster.ready_nodes(), 120)
    (late,) = pods(pod("late", "x1"))
    wait_for("its pod to reach another", lambda: reaches(late, pair[0]) == {True}, 20)
    assert seen((late, pair[0]))["payload"] == 0
    cluster.play("revoke", keel_revoke="node:x1")
    wait_for("its peers to go", lambda: all(key("x1") not in peers(node) for node in NODES), 3, interval=0.1)
    assert reaches(late, pair[0]) == {False}
    cluster.kubectl("delete", "node", "x1")
    cluster.kubectl("delete", "pod", "late", "--force", "--ignore-not-found")


def test_a_removed_node_loses_its_peers_and_keeps_nothing_of_the_network(cluster, installed):
    gone = key("a1")
    cluster.play("remove_node", keel_nodes="a1", keel_confirm=cluster.name)
    assert all(gone not in peers(node) for node in ("s1", "a2"))
    left = "nft list tables | grep kubekeel; ip -brief link | grep keel; pgrep wireguard; ls /opt/cni/bin/kubekeel"
    assert lab.ssh("a1", f"{left}; cat /proc/sys/net/ipv4/ip_forward", check=False).stdout.split() == ["0"]
