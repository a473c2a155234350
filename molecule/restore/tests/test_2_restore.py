"""The cluster comes back: elsewhere, in place, and from one survivor."""

import base64
import json

from harness import lab, trust, wait_for
from harness.cluster import changed, etcd_members, etcdctl, stored

NEW = ("r1", "r2", "r3")


def revision(host):
    return json.loads(etcdctl(host, "get /kubekeel/record -w json"))["header"]["revision"]


def assert_reads_back(cluster, on):
    assert cluster.get("configmap", "before", on=on)["data"] == {"word": "plain"}
    assert base64.b64decode(cluster.get("secret", "before", on=on)["data"]["word"]) == b"hidden"


def test_all_servers_are_lost_after_a_rotation_and_restored_elsewhere(cluster, kept):
    name, before = cluster.name, trust.fingerprints("w1")
    cluster.play("rotate_ca", keel_rotation_parts="server,client")
    assert not trust.fingerprints("w1")["w1"] & before["w1"]
    cluster.kubectl("create", "configmap", "after")
    last_revision = revision("b1")
    lab.off("b1", "b2", "b3")
    lab.up(*NEW)
    cluster.use(server="r1 r2 r3", agent="w1")
    given = {"keel_snapshot": str(kept.snapshot), "keel_token": kept.token.read_text(), "keel_confirm": name}
    cluster.kill_when("the stop of the servers", lambda output: "restore is stopped" in output, "restore", **given)
    assert "A restore on r1 is not finished" in cluster.refused("site")
    cluster.kill_when("the other hosts' turn", lambda output: "Join the cluster" in output, "restore", **given)
    epoch = stored("r1", "trust.json")["epoch"]
    cluster.play("restore", **given)
    assert stored("r3", "trust.json")["epoch"] == epoch > 1
    assert_reads_back(cluster, "r2")
    assert "after" not in cluster.kubectl("get", "configmaps")
    assert revision("r1") > last_revision + 10**9
    assert set(etcd_members("r1")) == set(NEW)
    nodes = cluster.kubectl("get", "nodes", "-o", "name", on="r3", kubeconfig=kept.kubeconfig)
    assert sorted(nodes.split()) == ["node/r1", "node/r2", "node/r3", "node/w1"]
    assert trust.fingerprints("w1") == before
    cluster.check_network("elsewhere", ["r2"], client="w1")


def test_old_servers_cannot_disturb_it_and_site_takes_them_in(cluster):
    lab.on("b1", "b2")
    wait_for("the old cluster's quorum", lambda: etcdctl("b1", "put /disturbance 1"), 90)
    assert set(etcd_members("r1")) == set(NEW)
    assert etcdctl("r1", "get /disturbance") == ""
    assert [server["name"] for server in stored("w1", "directory.json")["servers"]] == list(NEW)
    cluster.use(server="b1 b2 r1 r2 r3", agent="w1")
    cluster.play("site")
    assert set(etcd_members("b1")) == {"b1", "b2", *NEW}
    assert_reads_back(cluster, "b2")
    assert lab.ssh("b1", "ls /var/lib/kubekeel/aside/etcd-*/member").stdout.split() == ["snap", "wal"]


def test_one_survivor_keeps_every_write_and_grows_back(cluster):
    lab.off("b1")
    cluster.apply(
        *({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"last-{n}"}} for n in range(20)), on="r3"
    )
    lab.off("b2", "r1", "r2", "r3")
    lab.on("b1", "r3")
    cluster.use(server="b1 r3", agent="w1")
    cluster.play("restore", keel_snapshot="survivor", keel_confirm=cluster.name)
    assert cluster.kubectl("get", "configmaps", on="b1").count("last-") == 20
    lab.wipe("r1")
    cluster.use(server="b1 r1 r3", agent="w1")
    cluster.play("site")
    assert set(etcd_members("r1")) == {"b1", "r1", "r3"}
    assert cluster.ready_nodes() == {"b1", "r1", "r3", "w1"}


def test_a_running_cluster_is_restored_in_place_from_s3(cluster, s3):
    (key,) = (key for key in s3.objects() if "_manual_" in key)
    last_revision = revision("r3")
    cluster.play("restore", keel_snapshot=f"s3://backups/{key}", keel_confirm=cluster.name)
    assert revision("r3") > last_revision, "the snapshot is older than two restores"
    assert_reads_back(cluster, "r3")
    assert "last-" not in cluster.kubectl("get", "configmaps")
    cluster.check_network("in-place", ["r3"], client="w1")
    assert changed(cluster.play("site")) == set()
