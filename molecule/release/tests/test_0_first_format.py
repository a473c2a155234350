"""What the first release has stored still opens."""

import base64

from harness import lab, packages, traffic, wait_for
from harness.cluster import changed, journal, stored
from harness.standby import new_token, write_join_file


def test_its_node_is_taken_over(first):
    cluster, before = first.cluster, stored("o1", "trust.json")
    assert before["format"] == stored("o1", "node-config.json")["format"] == 1
    assert changed(cluster.play("site")) == {"o1"}
    after = stored("o1", "trust.json")
    assert (after["cluster_id"], after["keys"]) == (before["cluster_id"], before["keys"])
    cluster.kubectl("create", "secret", "generic", "later", "--from-literal=a=b")
    assert cluster.get("secret", "released")


def test_its_agent_without_ssh_is_named_and_brought_in(first):
    cluster = first.cluster
    cluster.pod("steady", "o2")
    assert "Too old to follow the cluster's package: o2." in " ".join(cluster.play("status").split())
    packages.bring_in(cluster, "o2", "o1")
    wait_for("o2 to run the cluster's package", lambda: packages.has_followed("o2", "o1"), 180)
    wait_for("o2 to work", lambda: lab.ssh("o2", "kubekeel status"))
    assert cluster.get("pod", "steady")["status"]["containerStatuses"][0]["restartCount"] == 0


def test_its_image_is_refused_once_the_cluster_encrypts(first):
    cluster = first.cluster
    wait_for("WireGuard", lambda: traffic.tunnels_in_use(cluster) == {"wireguard"})
    write_join_file("o3", urls="o1", token=new_token(cluster))
    wait_for("its refusal", lambda: "prepare its image anew" in journal("o3", "standby"))
    assert "o3" not in cluster.kubectl("get", "nodes")
    lab.off("o2", "o3")


def test_its_etcd_no_longer_starts_without_data(first):
    lab.ssh("o1", "systemctl kill -s KILL kubekeel-apiserver; systemctl stop kubekeel-apiserver kubekeel-etcd")
    lab.ssh("o1", "rm -r /var/lib/kubekeel/etcd; systemctl start kubekeel-etcd", check=False)
    wait_for("its refusal", lambda: "has lost its data" in journal("o1", "etcd"))


def test_its_snapshot_restores(first):
    cluster = first.cluster
    cluster.play("restore", keel_snapshot=str(first.snapshot), keel_token=first.token, keel_confirm=cluster.name)
    assert base64.b64decode(cluster.get("secret", "released")["data"]["word"]) == b"hidden"
    assert "later" not in cluster.kubectl("get", "secrets")
    lab.off("o1")
