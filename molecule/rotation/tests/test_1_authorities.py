"""Every CA and the service-account key are replaced while the cluster serves."""

import base64
import json

from harness import lab, leaks, probe, remains, trust
from harness.cluster import PKI, changed, pids, stored

HOSTS = ("s1", "s2", "s3", "a1", "a2")


def status_with(token):
    ask = f"curl -sS -o /dev/null -w %{{http_code}} --cacert {PKI}/server-ca.crt -H @- https://127.0.0.1:6444/api"
    return lab.ssh("a1", ask, stdin=f"Authorization: Bearer {token}").stdout


def test_a_dry_run_shows_the_plan(cluster, old):
    before = pids(*HOSTS)
    output = cluster.play("rotate_ca", "--check")
    assert all(f"enter phase {phase}" in output for phase in ("stage", "trust", "sign", "retire"))
    assert stored("s1", "trust.json")["generation"] == 1
    assert pids(*HOSTS) == before
    assert status_with(old.account_token) == "200"


def test_writes_and_pods_go_on_through_a_full_rotation(cluster, old, callers):
    held = leaks.secrets_of(*HOSTS)
    sealed = remains.sealed_record("s1")
    assert any("/wal/" in path for path in remains.holders(["s2"], sealed))
    with probe.writing(cluster, "a1") as writes:
        output = cluster.play("rotate_ca", "-vvv", "--diff", keel_rotation_id="first")
    assert writes.failed == []
    assert writes.gap < 3
    callers.check()
    assert remains.holders(HOSTS, sealed) == []
    assert "The token in the Secret default/long-lived was reissued" in output
    leaks.check(output, held | leaks.secrets_of(*HOSTS))


def test_every_ca_has_changed_on_every_node(old):
    trust.assert_all_replaced(old.fingerprints, trust.fingerprints(*HOSTS))


def test_old_credentials_are_refused(cluster, old):
    for server in ("s1", "s2", "s3"):
        done = cluster.kubectl("get", "nodes", on=server, kubeconfig=old.kubeconfig, check=False)
        assert "You must be logged in" in done.stderr
        ask = f"/opt/kubekeel/etcd/*/etcdctl --endpoints {lab.addr(server)}:2379 --cacert {PKI}/etcd-ca.crt "
        ask += "--cert {0}/etcd-client.crt --key {0}/etcd-client.key --command-timeout 2s member list"
        assert lab.ssh("s1", ask.format("/root/old"), check=False).returncode
        assert "started" in lab.ssh("s1", ask.format(PKI)).stdout
    assert status_with(old.account_token) == "401"
    assert status_with(base64.b64decode(old.secret_token).decode()) == "401"
    assert status_with(base64.b64decode(cluster.get("secret", "long-lived")["data"]["token"]).decode()) == "200"


def test_no_configmap_lists_an_old_client_or_front_proxy_ca(cluster, old):
    everything = json.dumps(cluster.get("configmaps", "-A", "--field-selector=metadata.namespace!=probe"))
    assert lab.ssh("s1", f"cat {PKI}/front-proxy-ca.crt").stdout.splitlines()[3] in everything
    assert [pem for pem in old.authorities if pem.splitlines()[3] in everything] == []


def test_a_finished_rotation_is_not_repeated(cluster):
    before = pids(*HOSTS)
    assert changed(cluster.play("rotate_ca", keel_rotation_id="first")) == set()
    assert changed(cluster.play("site")) == set()
    assert pids(*HOSTS) == before
