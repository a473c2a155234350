"""The old encryption key stays for as long as etcd holds anything under it."""

import base64
import json

from harness import lab, wait_for
from harness.cluster import etcdctl

WEBHOOK = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": "ValidatingWebhookConfiguration",
    "metadata": {"name": "down"},
    "webhooks": [
        {
            "name": "down.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": "https://127.0.0.1:1/"},
            "objectSelector": {"matchLabels": {"guarded": "yes"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["secrets"]}],
        }
    ],
}


def secret(name, **metadata):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, **metadata}, "stringData": {"word": name}}


def in_etcd():
    """Each Secret's key name and revision."""
    return {
        base64.b64decode(each["key"]).decode().removeprefix("/registry/secrets/"): (
            base64.b64decode(each["value"]).split(b":")[4],
            each["mod_revision"],
        )
        for each in json.loads(etcdctl("s1", "get --prefix /registry/secrets/ -w json"))["kvs"]
    }


def under(key):
    return {name for name, (held, _) in in_etcd().items() if held == key}


def orphan_a_secret(cluster):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "gone"}}
    cluster.apply(namespace, secret("orphan", namespace="gone", finalizers=["example.com/keep"]))
    cluster.kubectl("delete", "namespace", "gone", "--wait=false")
    cluster.kubectl("replace", "--raw", "/api/v1/namespaces/gone/finalize", "-f", "-", stdin=json.dumps(namespace))
    wait_for("the namespace to go", lambda: "gone" not in cluster.kubectl("get", "namespaces"))


def test_it_holds_for_what_cannot_be_rewritten_and_goes_on_from_there(cluster):
    cluster.apply(secret("a-guarded", labels={"guarded": "yes"}), *(secret(f"n{n}") for n in range(300)))
    orphan_a_secret(cluster)
    cluster.apply(WEBHOOK)
    (old_key,) = {key for key, _ in in_etcd().values()}

    output = cluster.refused("rotate_encryption_key")
    assert under(old_key) == {"default/a-guarded", "gone/orphan"}
    assert "default/a-guarded" in output
    assert "down.example.com" in output
    assert "kubectl create namespace gone" in output
    assert old_key.decode() in lab.ssh("s1", "cat /etc/kubekeel/current/encryption.json").stdout

    done = {name: held for name, held in in_etcd().items() if held[0] != old_key}
    cluster.kubectl("delete", "validatingwebhookconfiguration", "down")
    cluster.kubectl("create", "namespace", "gone")
    assert "rewrite 2 Secrets" in cluster.play("rotate_encryption_key", "--diff")
    assert under(old_key) == set()
    assert in_etcd().items() >= done.items()
    assert old_key.decode() not in lab.ssh("s1", "cat /etc/kubekeel/current/encryption.json").stdout
    assert base64.b64decode(cluster.get("secret", "-n", "gone", "orphan")["data"]["word"]) == b"orphan"
