"""Every host is lost. The controller's files and the bucket bring the cluster back."""

import base64
import shutil

from harness import lab, wait_for
from harness.cluster import changed, etcdctl, words


def assert_reads_back(cluster):
    assert cluster.get("configmap", "before")["data"] == {"word": "a-word-in-plain-sight"}
    assert base64.b64decode(cluster.get("secret", "before")["data"]["word"]) == b"hidden"


def test_secrets_are_replaced_and_earlier_tokens_are_kept(cluster, s3):
    shutil.copy(cluster.kubeconfig, cluster.directory / "old.kubeconfig")
    cluster.play("join_token", keel_join_token_dest=str(cluster.directory / "join.token"))
    cluster.play("snapshot", keel_snapshot_dest=str(cluster.directory / "old.db"))
    old, join_token = cluster.token.read_text(), (cluster.directory / "join.token").read_text()
    cluster.play("join_token", keel_join_token_action="revoke", keel_join_token_id=join_token.split(":")[3][:12])
    cluster.play("rotate_ca", keel_rotation_parts="client")
    cluster.play("rotate_encryption_key")
    cluster.kubectl("create", "configmap", "last")
    assert "A snapshot is on s1: /var/lib/kubekeel/snapshots/" in words(cluster.play("rotate_token"))
    assert cluster.token.with_suffix(".token.1.bak").read_text() == old != cluster.token.read_text()
    assert cluster.token.read_text() == lab.ssh("s1", "cat /etc/kubekeel/current/token").stdout
    wait_for("the rotations' snapshots", lambda: sum("_rotation-" in key for key in s3.objects()) == 6)


def test_blank_hosts_restore_the_latest(cluster):
    given = {"keel_snapshot": "latest", "keel_confirm": cluster.name}
    lab.off("s1", "a1")
    cluster.use(server="n1")
    cluster.kubeconfig.unlink()
    output = words(cluster.play("restore", **given))
    assert "The data is from s3://backups/etcd/" in output
    assert "A verified backup is in S3" in output
    assert_reads_back(cluster)
    assert cluster.get("configmap", "last")
    assert changed(cluster.play("site")) == set()


def test_other_blank_hosts_are_asked_which_of_the_two_lines(cluster):
    lab.wipe("n1")
    output = words(cluster.refused("restore", keel_snapshot="latest", keel_confirm=cluster.name))
    assert "There are snapshots of 2 lines" in output
    assert "as it was founded" in output


def test_an_older_snapshot_brings_back_nothing_that_a_later_one_knows_to_have_ended(cluster):
    given, token = (
        {"keel_snapshot": str(cluster.directory / "old.db"), "keel_confirm": cluster.name},
        cluster.token.read_text(),
    )
    assert "The snapshot is of Kubernetes" in words(
        cluster.refused("restore", "--check", keel_kubernetes_version="1.33.4", **given)
    )
    output = words(cluster.play("restore", **given))
    assert "are in use: client CA, encryption key, server token." in output
    assert_reads_back(cluster)
    assert "last" not in cluster.kubectl("get", "configmaps").split()
    assert cluster.token.read_text() == lab.ssh("n1", "cat /etc/kubekeel/current/token").stdout == token
    old = cluster.kubectl("get", "nodes", on="n1", kubeconfig=cluster.directory / "old.kubeconfig", check=False)
    assert "logged in" in old.stderr
    token_id = (cluster.directory / "join.token").read_text().split(":")[3][:12]
    assert '"revoked": true' in etcdctl("n1", f"get /kubekeel/join-tokens/{token_id}")
    published = cluster.get("-n", "kube-system", "configmap", "extension-apiserver-authentication")["data"]
    assert published["client-ca-file"] == lab.ssh("n1", "cat /etc/kubekeel/current/pki/client-ca.crt").stdout
