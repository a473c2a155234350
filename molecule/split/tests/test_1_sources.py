"""etcd and the control plane on hosts of their own."""

from harness import lab, probe, trust, wait_for
from harness.cluster import block, changed, etcd_members, pids, unblock

HOSTS = ("e1", "e2", "e3", "c1", "c2", "n1")


def sources(result):
    return [each["source"] for each in result["passed_over"]], result["source"]


def test_each_host_runs_only_its_part(cluster):
    assert cluster.ready_nodes() == {"c1", "c2", "n1"}
    assert set(etcd_members("e2")) == {"e1", "e2", "e3"}
    assert {unit for _, unit in pids("e1")} == {"boot", "lb", "etcd", "join", "sync"}
    assert "etcd" not in {unit for _, unit in pids("c1")}
    assert [taint["key"] for taint in cluster.get("node", "c1")["spec"]["taints"]] == [
        "node-role.kubernetes.io/control-plane"
    ]
    assert cluster.kubectl("config", "get-contexts", "-o", "name").split() == [
        f"{cluster.name}-c1",
        f"{cluster.name}-c2",
    ]
    cluster.check_network("web", ["c2"], client="n1")
    assert changed(cluster.play("site")) == set()


def test_a_control_plane_host_boots_with_its_join_server_off(cluster):
    lab.off("e1", "c1")
    lab.on("c1")
    wait_for("its API", lambda: cluster.kubectl("get", "--raw", "/readyz", on="c1") == "ok", 120)
    cluster.kubectl("create", "configmap", "written-through-c1", on="c1")
    assert sources(cluster.module("c1", "join")) == ([], "load_balancer")


def test_with_etcd_out_of_reach_it_reports_the_next_source(cluster):
    block("c1", "tcp dport 2379 reject with tcp reset")
    result = cluster.module("c1", "join")
    assert sources(result) == (["load_balancer"], "join_server")
    assert "127.0.0.1:6445" in result["passed_over"][0]["reason"]
    # The health check of its own join server goes over loopback.
    block("c1", "ip daddr != 127.0.0.1 tcp dport 9345 reject with tcp reset")
    assert sources(cluster.module("c1", "join")) == (["load_balancer", "join_server"], "disk")
    unblock("c1")


def test_an_etcd_member_asks_itself_and_then_the_others(cluster):
    lab.on("e1")
    wait_for("e1's own member", lambda: sources(cluster.module("e1", "join")) == ([], "datastore"), 90)
    lab.ssh("e1", "systemctl stop kubekeel-etcd")
    result = cluster.module("e1", "join")
    assert sources(result) == (["datastore"], "load_balancer")
    assert result["changes"] == ["start kubekeel-etcd.service"]


def test_the_last_api_servers_are_not_removed(cluster):
    wait_for("a healthy cluster", lambda: cluster.play("status"), 120)
    assert "the last API server" in cluster.refused("remove_node", keel_nodes="c1,c2", keel_confirm=cluster.name)
    assert cluster.ready_nodes() == {"c1", "c2", "n1"}


def test_it_rotates_and_no_write_fails(cluster):
    before = trust.fingerprints(*HOSTS)
    with probe.writing(cluster, "n1") as writes:
        cluster.play("rotate_ca")
    assert writes.failed == []
    trust.assert_all_replaced(before, trust.fingerprints(*HOSTS))
    assert "The cluster is healthy." in cluster.play("status")
