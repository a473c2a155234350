"""Snapshots and restores work when they are needed."""

from harness import lab, wait_for
from harness.cluster import changed, etcdctl

QUOTA = 16 << 20


def test_a_snapshot_of_a_full_etcd_is_fetched_and_restored(cluster, kept):
    # A generated token, whose export cannot be noted either.
    cluster.play("rotate_token")
    cluster.kubectl("create", "configmap", "before-the-alarm")
    cluster.play("site", keel_etcd_args={"quota-backend-bytes": QUOTA})
    fill = "for n in $(seq 40); do head -c 900000 /dev/urandom | kubekeel etcdctl put /filler/$n || break; done"
    lab.ssh("s1", fill, check=False)
    assert "NOSPACE" in etcdctl("s1", "alarm list")

    snapshot, token = kept / "full.db", kept / "full.token"
    cluster.play("snapshot", keel_snapshot_dest=str(snapshot), keel_token_dest=str(token))
    given = {"keel_snapshot": str(snapshot), "keel_token": token.read_text(), "keel_confirm": "prod"}
    output = cluster.refused("restore", keel_etcd_args={"quota-backend-bytes": QUOTA // 2}, **given)
    assert "quota-backend-bytes" in output
    assert "No service was stopped" in output
    cluster.play("restore", **given)
    assert etcdctl("s1", "alarm list") == ""
    assert "before-the-alarm" in cluster.kubectl("get", "configmaps")
    assert lab.ssh("s1", "ls -A /srv/etcd /srv/staging").stdout.split() == [
        "/srv/etcd:",
        "lost+found",
        "member",
        "/srv/staging:",
    ]


def test_the_only_server_is_followed_to_its_new_address(cluster):
    cluster.kubectl("create", "configmap", "last-write")
    lab.off("s1")
    lab.on("s1")
    cluster.use(server="s1", agent="a1")
    cluster.play("site")
    assert "last-write" in cluster.kubectl("get", "configmaps")
    wait_for("its new address", lambda: lab.addr("s1") in cluster.kubectl("get", "node", "s1", "-o", "wide"))
    cluster.check_network("moved", ["s1"], client="a1")
    assert changed(cluster.play("site")) == set()


def test_it_is_moved_on_purpose_with_a_snapshot(cluster):
    lab.ssh("s1", "ip address add 192.168.77.211/24 dev eth0")
    cluster.play("snapshot")
    groups = {"server": {"hosts": {"s1": {"keel_node_ip": "192.168.77.211"}}}, "agent": {"hosts": {"a1": None}}}
    cluster.inventory = cluster.file(groups)
    cluster.play("restore", keel_snapshot="latest", keel_confirm="prod")
    assert "192.168.77.211" in cluster.kubeconfig.read_text()
    cluster.check_network("moved-again", ["s1"], client="a1")


def test_it_loses_its_address_while_it_runs_and_so_does_the_agent(cluster):
    cluster.kubectl("create", "configmap", "very-last-write")
    lab.ssh("s1", "ip address del 192.168.77.211/24 dev eth0")
    lab.ssh("a1", "ip address add 192.168.77.212/24 dev eth0")
    groups = {"server": {"hosts": {"s1": None}}, "agent": {"hosts": {"a1": {"keel_node_ip": "192.168.77.212"}}}}
    cluster.inventory = cluster.file(groups)
    cluster.play("restore", keel_snapshot="survivor", keel_confirm="prod")
    assert "very-last-write" in cluster.kubectl("get", "configmaps")
    wait_for("its new address", lambda: "192.168.77.212" in cluster.kubectl("get", "node", "a1", "-o", "wide"))
    cluster.check_network("both-moved", ["s1"], client="a1")


def test_the_last_server_is_not_sent_to_reset_without_a_warning(cluster):
    output = cluster.refused("remove_node", keel_nodes="s1", keel_confirm="prod")
    assert "deletes its automatic snapshots" in output
