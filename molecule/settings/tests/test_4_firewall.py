"""A blocked port is found, and named, before anything depends on it."""

from harness import lab
from harness.cluster import block, etcd_members, is_blank, journal, unblock


def labels():
    return (f"{host} ({lab.addr(host)})" for host in ("s1", "s2"))


def test_a_port_that_the_new_host_cannot_reach(cluster):
    lab.up("s2")
    cluster.use(server="s1 s2", agent="a1")
    s1, s2 = labels()
    block("s2", "tcp dport 6443 drop")
    assert f"{s2} cannot reach port 6443 of {s1}" in cluster.refused("site", "--limit", "s2")
    assert is_blank("s2")
    unblock("s2")


def test_a_peer_port_of_the_new_host_that_a_member_cannot_reach(cluster):
    s1, s2 = labels()
    block("s1", f"ip daddr {lab.addr('s2')} tcp dport 2380 reject")
    assert f"{s1} cannot reach port 2380 of {s2}. No member was added" in cluster.refused("site", "--limit", "s2")
    assert set(etcd_members("s1")) == {"s1"}
    assert lab.addr("s2") + ":2380" not in journal("s1", "etcd")
    unblock("s1")


def test_a_kubelet_that_the_servers_cannot_reach(cluster):
    s1, s2 = labels()
    block("s1", f"ip daddr {lab.addr('s2')} tcp dport 10250 drop")
    output = " ".join(cluster.play("site", "--limit", "s2").split())
    assert f"{s1} cannot reach port 10250 of {s2}" in output
    assert set(etcd_members("s1")) == {"s1", "s2"}
