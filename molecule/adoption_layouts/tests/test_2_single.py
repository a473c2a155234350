"""One server, whose certificates have expired, with a static pod that uses admin.conf as kube-vip does."""

import json

import pytest

from harness import lab, wait_for
from harness.cluster import BUSYBOX, changed, is_blank
from harness.kubeadm import Before

EXPIRE = """
import datetime, pathlib
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
pki, now = pathlib.Path("/etc/kubernetes/pki"), datetime.datetime.now()
for name in ("apiserver", "apiserver-etcd-client", "etcd/server", "etcd/peer"):
    ca = "etcd/ca" if "etcd" in name else "ca"
    old = x509.load_pem_x509_certificate((pki / f"{name}.crt").read_bytes())
    times = [now - datetime.timedelta(days) for days in (400, 35)]
    new = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), 1, *times, list(old.extensions))
    key = serialization.load_pem_private_key((pki / f"{ca}.key").read_bytes(), None)
    (pki / f"{name}.crt").write_bytes(new.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
"""
ADMIN = "/etc/kubernetes/admin.conf"


@pytest.fixture(scope="module")
def before(cluster):
    lab.down()
    cluster.variables = {"keel_confirm": "one", "keel_cluster_name": "one"}
    return Before(cluster, "s1")


def test_a_kms_provider_is_refused(cluster, before):
    manifest, config = "/etc/kubernetes/manifests/kube-apiserver.yaml", "/etc/kubernetes/pki/kms.yaml"
    document = {"resources": [{"resources": ["secrets"], "providers": [{"kms": {"name": "vault"}}]}]}
    # With kubelet stopped, the API server never sees the flag.
    lab.ssh("s1", f"systemctl stop kubelet; cp {manifest} /root; cat >{config}", stdin=json.dumps(document))
    lab.ssh("s1", f"sed -i '/- --secure-port/a\\    - --encryption-provider-config={config}' {manifest}")
    assert f"{config} has a KMS provider" in cluster.refused("adopt")
    lab.ssh("s1", f"cp /root/kube-apiserver.yaml {manifest}; systemctl start kubelet")
    assert is_blank("s1")


def test_expired_certificates_do_not_keep_it_from_being_adopted(cluster, before):
    container = {
        **{"name": "kube-vip", "image": BUSYBOX, "volumeMounts": [{"name": "admin", "mountPath": ADMIN}]},
        "command": ["sh", "-c", f"trap exit TERM; cp {ADMIN} /tmp/read; sleep 86400 & wait"],
    }
    spec = {"hostNetwork": True, "containers": [container], "volumes": [{"name": "admin", "hostPath": {"path": ADMIN}}]}
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "kube-vip", "namespace": "kube-system"},
        "spec": spec,
    }
    lab.ssh("s1", "cat >/etc/kubernetes/manifests/kube-vip.yaml", stdin=json.dumps(pod))
    lab.ssh("s1", "python3", stdin=EXPIRE)
    wait_for("the API to be lost", lambda: "expired" in before.kubectl("get", "nodes", check=False).stderr)
    output = cluster.play("adopt")
    assert "/etc/kubernetes/pki/etcd/server.crt has expired" in output
    running = before.running
    before.running = lambda: {key: each for key, each in running().items() if each[0] != "kube-vip"}
    before.check_adopted()
    assert changed(cluster.play("site")) == set()


def test_the_static_pod_keeps_its_access_through_rotate_ca(cluster, before):
    cluster.play("rotate_ca", keel_rotation_parts="server,client")
    assert before.kubectl("get", "nodes", check=False).returncode

    def has_access():
        read = cluster.kubectl("-n", "kube-system", "exec", "kube-vip-s1", "--", "cat", "/tmp/read")
        return cluster.kubectl("get", "nodes", kubeconfig=cluster.file(read))

    wait_for("the pod to have a kubeconfig that works", has_access, 180)
