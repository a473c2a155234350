"""What the last release has stored opens whole."""

import base64

from harness import trust
from harness.cluster import changed, etcd_members


def test_the_old_snapshot_restores(cluster, backup):
    cluster.kubectl("create", "secret", "generic", "later", "--from-literal=a=b")
    rotated = trust.fingerprints("a1")["a1"]
    cluster.play("restore", keel_snapshot=str(backup.snapshot), keel_token=backup.token, keel_confirm=cluster.name)
    assert base64.b64decode(cluster.get("secret", "released")["data"]["word"]) == b"hidden"
    assert "later" not in cluster.kubectl("get", "secrets")
    assert set(etcd_members("s2")) == {"s1", "s2", "s3"}
    assert trust.fingerprints("a1")["a1"] == rotated != backup.fingerprints["a1"]
    assert changed(cluster.play("site")) == set()
