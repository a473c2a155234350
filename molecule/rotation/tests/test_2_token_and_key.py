"""The server token and the encryption key are replaced, and every Secret reads back."""

import json
import re

import pytest

from harness import lab, probe, remains
from harness.cluster import changed, etcdctl, pids

pytestmark = pytest.mark.slow

SERVERS = ("s1", "s2", "s3")
NEW_TOKEN = "the-second-token-of-this-test"


def key_names(cluster):
    stored = re.findall(r"k8s:enc:secretbox:v1:(\w+):", etcdctl("s2", "get --prefix /registry/secrets/"))
    assert len(stored) == len(cluster.get("secrets", "-A")["items"])
    return set(stored)


def contents(cluster):
    return {each["metadata"]["name"]: each.get("data") for each in cluster.get("secrets", "-A")["items"]}


def test_the_encryption_key_is_replaced(cluster):
    secret = {"apiVersion": "v1", "kind": "Secret"}
    cluster.apply(
        *(
            {**secret, "metadata": {"name": f"n{n}"}, "stringData": {"n": str(n)}, "immutable": n == 0}
            for n in range(20)
        )
    )
    before, (old_key,) = contents(cluster), key_names(cluster)
    with probe.writing(cluster, "a1") as writes:
        cluster.play("rotate_encryption_key")
    assert writes.failed == []
    (new_key,) = key_names(cluster)
    assert new_key != old_key
    assert all(old_key not in lab.ssh(host, "cat /etc/kubekeel/current/encryption.json").stdout for host in SERVERS)
    assert contents(cluster) == before
    assert remains.holders(SERVERS, old_key) == []
    assert not any(remains.in_new_snapshot(host, old_key) for host in SERVERS)


def test_the_token_is_replaced(cluster):
    exported = cluster.directory / "token"
    cluster.play("kubeconfig", keel_token_dest=str(exported))
    old_token, before, running = exported.read_text(), contents(cluster), pids(*SERVERS)
    sealed = remains.sealed_record("s1")
    revision = json.loads(etcdctl("s1", "get /kubekeel/record -w json"))["kvs"][0]["mod_revision"]
    cluster.play("rotate_token", keel_token=old_token, keel_new_token=NEW_TOKEN, keel_rotation_until="trust")
    for token in (old_token, NEW_TOKEN):
        cluster.play("kubeconfig", keel_token=token)
    output = cluster.play("rotate_token", keel_token=NEW_TOKEN, keel_token_dest=str(exported))
    assert "still open with the older token" in output
    assert exported.read_text() == f"{NEW_TOKEN}\n"
    assert "keel_token differs from the cluster's token" in cluster.refused("site", keel_token=old_token)
    assert changed(cluster.play("rotate_token", keel_token=old_token, keel_new_token=NEW_TOKEN)) == set()
    assert (
        "has been compacted"
        in lab.ssh("s1", f"kubekeel etcdctl get /kubekeel/record --rev {revision}", check=False).stderr
    )
    node = {"name": "s9", "ip": "192.168.77.99", "roles": ["etcd"]}
    for token, status in ((old_token.strip(), "403"), (NEW_TOKEN, "200")):
        body = json.dumps({"format": 1, "node": node, "password": "p" * 32, "token": token})
        ask = "curl -sS -o /dev/null -w %{http_code} --cacert /etc/kubekeel/current/pki/server-ca.crt -d @- https://s3:9345/v1/bootstrap"
        assert lab.ssh("a1", ask, stdin=body).stdout == status
    assert contents(cluster) == before
    assert pids(*SERVERS) == running
    assert remains.holders(SERVERS, old_token.strip(), sealed) == []
