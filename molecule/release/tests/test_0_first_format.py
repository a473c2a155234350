"""What the first release has stored still opens."""

import base64

from harness import lab, wait_for
from harness.cluster import changed, journal, stored


def test_its_node_is_taken_over(old):
    cluster, before = old.first.cluster, stored("o1", "trust.json")
    assert before["format"] == stored("o1", "node-config.json")["format"] == 1
    assert changed(cluster.play("site")) == {"o1"}
    after = stored("o1", "trust.json")
    assert (after["cluster_id"], after["keys"]) == (before["cluster_id"], before["keys"])
    cluster.kubectl("create", "secret", "generic", "later", "--from-literal=a=b")
    assert cluster.get("secret", "released")


def test_its_etcd_no_longer_starts_without_data(old):
    lab.ssh("o1", "systemctl kill -s KILL kubekeel-apiserver; systemctl stop kubekeel-apiserver kubekeel-etcd")
    lab.ssh("o1", "rm -r /var/lib/kubekeel/etcd; systemctl start kubekeel-etcd", check=False)
    wait_for("its refusal", lambda: "has lost its data" in journal("o1", "etcd"))


def test_its_snapshot_restores(old):
    cluster = old.first.cluster
    cluster.play(
        "restore", keel_snapshot=str(old.first.snapshot), keel_token=old.first.token, keel_confirm=cluster.name
    )
    assert base64.b64decode(cluster.get("secret", "released")["data"]["word"]) == b"hidden"
    assert "later" not in cluster.kubectl("get", "secrets")
    lab.off("o1")
