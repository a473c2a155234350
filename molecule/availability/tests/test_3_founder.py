"""The founder is a server like any other."""

from harness import lab, wait_for
from harness.cluster import backends, changed, etcd_members, pids, restarted, stored

VIP = "192.168.77.200"


def test_a_wiped_founder_joins_again(cluster):
    cluster.kubectl("create", "configmap", "kept", "--from-literal=word=before")
    cluster_id, members = stored("s2", "trust.json")["cluster_id"], etcd_members("s2")
    lab.wipe("s1")
    cluster.play("site")
    assert stored("s1", "trust.json")["cluster_id"] == cluster_id
    assert cluster.get("configmap", "kept", on="s1")["data"] == {"word": "before"}
    after = etcd_members("s1")
    assert set(after) == set(members)
    assert {name for name in after if after[name] != members[name]} == {"s1"}


def test_an_agent_joins_with_the_founder_off(cluster):
    lab.off("s1")
    lab.up("a2", "s4")
    cluster.variables.update(keel_api_vip=VIP, keel_join_url="s1")
    cluster.use(server="s1 s2 s3", agent="a1 a2")
    before = pids("s2", "s3", "a1")
    cluster.play("site", "--limit", "a2")
    assert "a2" in cluster.ready_nodes()
    assert restarted(before, pids("s2", "s3", "a1")) == set()


def test_a_live_server_is_not_removed_while_another_is_down(cluster):
    assert "would lose quorum, because s1 is down" in cluster.refused(
        "remove_node", keel_nodes="s2", keel_confirm=cluster.name
    )
    assert set(etcd_members("s2")) == {"s1", "s2", "s3"}


def test_the_dead_founder_is_removed(cluster):
    cluster.play("remove_node", keel_nodes="s1", keel_confirm=cluster.name)
    assert set(etcd_members("s2")) == {"s2", "s3"}
    assert "s1" not in cluster.kubectl("get", "nodes")
    wait_for(
        "s1 to leave the load balancers", lambda: backends("a1").keys() == backends("s2").keys() == {"s2", "s3"}, 30
    )


def test_a_new_server_joins_while_the_join_url_still_names_the_founder(cluster):
    cluster.use(server="s2 s3 s4", agent="a1 a2")
    watch = "curl -sSN --cacert pki/server-ca.crt --cert pki/kube-proxy.crt --key pki/kube-proxy.key"
    watch += " https://127.0.0.1:6444/api/v1/nodes?watch=1"
    lab.ssh("a1", f"systemd-run --unit watch --working-directory /etc/kubekeel/current {watch}")
    cluster.play("site")
    assert set(etcd_members("s4")) == {"s2", "s3", "s4"}
    wait_for(
        "s4 in the load balancers", lambda: backends("a1").keys() == backends("s2").keys() == {"s2", "s3", "s4"}, 30
    )
    assert [server["name"] for server in stored("a2", "directory.json")["servers"]] == ["s2", "s3", "s4"]
    assert lab.ssh("a1", "systemctl is-active watch").stdout == "active\n"
    assert changed(cluster.play("site")) == set()
    del cluster.variables["keel_join_url"]
    cluster.play("site")
    assert changed(cluster.play("site")) == set()
