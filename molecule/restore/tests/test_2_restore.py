"""The cluster comes back: elsewhere, in place, and from one survivor."""

import base64
import json

from harness import lab, remains, trust, wait_for
from harness.cluster import changed, etcd_members, etcdctl, journal, stored, words

NEW = ("t1", "t2", "t3")


def revision(host):
    return json.loads(etcdctl(host, "get /kubekeel/record -w json"))["header"]["revision"]


def assert_reads_back(cluster, on):
    assert cluster.get("configmap", "before", on=on)["data"] == {"word": "plain"}
    assert base64.b64decode(cluster.get("secret", "before", on=on)["data"]["word"]) == b"hidden"


def test_all_servers_are_lost_after_a_rotation_and_restored_elsewhere(cluster, kept):
    name, before = cluster.name, trust.fingerprints("a1")
    cluster.play("rotate_ca", keel_rotation_parts="server,client")
    rotated = trust.fingerprints("a1")
    assert not rotated["a1"] & before["a1"]
    cluster.kubectl("create", "configmap", "after")
    last_revision = revision("s1")
    lab.off("s1", "s2", "s3")
    lab.up(*NEW)
    cluster.use(server="t1 t2 t3", agent="a1")
    given = {"keel_snapshot": str(kept.snapshot), "keel_token": kept.token.read_text(), "keel_confirm": name}
    cluster.kill_when("the stop of the servers", lambda output: "restore is stopped" in output, "restore", **given)
    assert "A restore on t1 is not finished" in cluster.refused("site")
    cluster.kill_when("the other hosts' turn", lambda output: "Join the cluster" in output, "restore", **given)
    epoch = stored("t1", "trust.json")["epoch"]
    assert "their successors from s3://backups/etcd/" in words(cluster.play("restore", **given))
    assert stored("t3", "trust.json")["epoch"] == epoch > 1
    assert_reads_back(cluster, "t2")
    assert kept.record.encode() in (cluster.directory / "plain.db").read_bytes()
    assert remains.holders(NEW, kept.record) == [], "the snapshot's record holds the retired CAs"
    assert "after" not in cluster.kubectl("get", "configmaps")
    assert revision("t1") > last_revision + 10**9
    assert set(etcd_members("t1")) == set(NEW)
    assert cluster.kubectl("get", "nodes", on="t3", kubeconfig=kept.kubeconfig, check=False).returncode
    nodes = cluster.kubectl("get", "nodes", "-o", "name", on="t3")
    assert sorted(nodes.split()) == ["node/a1", "node/t1", "node/t2", "node/t3"]
    assert trust.fingerprints("a1") == rotated
    cluster.check_network("elsewhere", ["t2"], client="a1")


def test_the_etcd_that_opened_the_snapshot_has_logged_no_routine_lines():
    """They would bury the cause in an error, which shows the end of that log."""
    log = journal("t1", "restore")
    assert "Started kubekeel-restore.service" in log
    assert '"level":"info"' not in log


def test_old_servers_cannot_disturb_it_and_site_takes_them_in(cluster):
    lab.on("s1", "s2")
    wait_for("the old cluster's quorum", lambda: etcdctl("s1", "put /disturbance 1"), 90)
    assert set(etcd_members("t1")) == set(NEW)
    assert etcdctl("t1", "get /disturbance") == ""
    assert [server["name"] for server in stored("a1", "directory.json")["servers"]] == list(NEW)
    cluster.use(server="s1 s2 t1 t2 t3", agent="a1")
    cluster.play("site")
    assert set(etcd_members("s1")) == {"s1", "s2", *NEW}
    assert_reads_back(cluster, "s2")
    assert lab.ssh("s1", "ls /var/lib/kubekeel/aside/etcd-*/member").stdout.split() == ["snap", "wal"]


def test_one_survivor_keeps_every_write_and_grows_back(cluster):
    lab.off("s1")
    cluster.apply(
        *({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"last-{n}"}} for n in range(20)), on="t3"
    )
    lab.off("s2", "t1", "t2", "t3")
    lab.on("s1", "t3")
    cluster.use(server="s1 t3", agent="a1")
    cluster.play("restore", keel_snapshot="survivor", keel_confirm=cluster.name)
    assert cluster.kubectl("get", "configmaps", on="s1").count("last-") == 20
    lab.wipe("t1")
    cluster.use(server="s1 t1 t3", agent="a1")
    cluster.play("site")
    assert set(etcd_members("t1")) == {"s1", "t1", "t3"}
    assert cluster.ready_nodes() == {"s1", "t1", "t3", "a1"}


def test_a_running_cluster_is_restored_in_place_from_s3(cluster, s3):
    (key,) = (key for key in s3.objects() if "_manual_" in key)
    last_revision = revision("t3")
    cluster.play("restore", keel_snapshot=f"s3://backups/{key}", keel_confirm=cluster.name)
    assert revision("t3") > last_revision, "the snapshot is older than two restores"
    assert_reads_back(cluster, "t3")
    assert "last-" not in cluster.kubectl("get", "configmaps")
    cluster.check_network("in-place", ["t3"], client="a1")
    assert changed(cluster.play("site")) == set()
