"""A person's certificate ends within seconds, with its open requests, and nobody else notices."""

import contextlib
import json
import re
import ssl
import time

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import utils

from harness import lab, people, probe, wait_for
from harness.cluster import changed, each, etcdctl, pids, restarted, words
from harness.people import answer, answers

SERVERS = ("s1", "s2", "s3")
# This is the order of the curve P-256.
ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def listed(cluster):
    output = cluster.play("kubeconfig", keel_kubeconfig_action="list")
    return dict(re.findall(r"\b(c[0-9a-f]{15}) +(\S+) +kubekeel:admins +20\S+ +s\d +20", output))


def with_other_signature(pem):
    """Anyone can compute this second valid signature, which gives the certificate another SHA-256."""

    def element(tag, content):
        size = len(content)
        return bytes([tag, size] if size < 128 else [tag, 0x82, *size.to_bytes(2)]) + content

    certificate = x509.load_pem_x509_certificate(pem.encode())
    r, s = utils.decode_dss_signature(certificate.signature)
    unsigned = ssl.PEM_cert_to_DER_cert(pem)[4 : -len(certificate.signature) - 3]
    return ssl.DER_cert_to_PEM_cert(
        element(0x30, unsigned + element(3, b"\0" + utils.encode_dss_signature(r, ORDER - s)))
    )


def test_no_certificate_is_in_system_masters(cluster):
    show = "for file in /etc/kubekeel/current/pki/*.crt; do openssl x509 -noout -subject -in $file; done"
    subjects = "".join(each((*SERVERS, "a1"), show).values())
    assert "kubekeel:servers" in subjects
    assert "system:masters" not in subjects


def test_the_servers_role_binding_comes_back(cluster):
    cluster.kubectl("delete", "clusterrolebinding", "kubekeel:servers", "--wait=false")
    wait_for("the binding", lambda: cluster.get("clusterrolebinding", "kubekeel:servers"), 30)
    wait_for("a server's kubectl", lambda: lab.ssh("s1", "kubekeel kubectl get secrets -A"), 10)


def test_the_list_has_every_credential_and_site_adds_none(cluster):
    cluster.play("snapshot", keel_snapshot_dest=str(cluster.directory / "before.db"))
    lab.ssh("s2", "kubekeel kubeconfig")
    name = people.admit(cluster, "dave")[1]
    assert changed(cluster.play("site")) == set()
    found = listed(cluster)
    assert sorted(found.values()) == ["dave", "kubekeel-admin", "kubekeel-admin"]
    assert found[name] == "dave"


def test_a_person_is_cut_off_while_a_server_is_down(cluster, revoked):
    (alice, _), (bob, _) = people.admit(cluster, "alice"), people.admit(cluster, "bob")
    altered = people.with_certificate(cluster, with_other_signature(people.certificate_in(alice)), base=alice)
    assert people.certificate_in(altered) != people.certificate_in(alice)
    assert answers(cluster, altered) == {"ok"}
    cluster.pod("shell", "a1")
    lab.off("s3")
    wait_for("etcd to have a leader", lambda: etcdctl("s1", "put /test/leader yes"))
    wait_for("a1 to leave s3", lambda: "DOWN" in lab.ssh("a1", "journalctl -u kubekeel-lb -n 20").stdout)
    before = pids("s1", "s2", "a1")
    with contextlib.ExitStack() as stack:
        writes, hers, his = stack.enter_context(probe.writing(cluster, "a1")), [], []
        # All come from one address, in turn.
        for server in ("s1", "s2"):
            for kubeconfig, opened in ((bob, his), (alice, hers), (bob, his)):
                opened.append(stack.enter_context(people.watch(cluster, kubeconfig, server)))
                opened.append(stack.enter_context(people.shell(cluster, kubeconfig, server, "shell")))
        forward = people.session(cluster, alice, "s1", "Forwarding", "port-forward", "pod/shell", ":80")
        hers.append(stack.enter_context(forward))
        record = "kubekeel etcdctl get /kubekeel/record -w fields | grep ModRevision"
        unwritten = lab.ssh("s1", record).stdout
        with cluster.started("revoke", keel_revoke=[str(alice)]) as run:
            wait_for("the write", lambda: lab.ssh("s1", record).stdout != unwritten or run.poll(), 90, interval=0.1)
            written = time.monotonic()
            wait_for("her sessions to end", lambda: None not in [each.poll() for each in hers], 30, interval=0.05)
            ended = time.monotonic() - written
            assert run.wait(60) == 0, run.log.read_text()
        print(f"\nafter the write: sessions ended in {ended:.1f} s, the playbook in {time.monotonic() - written:.1f} s")
        assert "The API server is down on s3" in words(run.log.read_text())
        assert answers(cluster, alice, ("s1", "s2")) == answers(cluster, altered, ("s1", "s2")) == {"revoked"}
        assert [each.poll() for each in his] == [None] * len(his)
    assert writes.failed == []
    assert restarted(before, pids("s1", "s2", "a1")) == set()
    revoked.update(alice=alice, altered=altered)


def test_the_server_that_was_down_never_lets_her_in(cluster, revoked):
    """Its sync service does not come up to help."""
    sync, seen = "/etc/systemd/system/multi-user.target.wants/kubekeel-sync.service", set()
    lab.on("s3")
    lab.ssh("s3", f"systemctl stop kubekeel-sync; rm {sync}")

    def has_answered():
        seen.add(answer(cluster, revoked["alice"], "s3"))
        return "revoked" in seen or "ok" in seen

    wait_for("s3 to answer", has_answered, 90, interval=0.05)
    assert "ok" not in seen
    cluster.play("site")


def test_it_holds_while_our_services_are_down(cluster, revoked):
    carol, name = people.admit(cluster, "carol")
    each(SERVERS, "systemctl stop kubekeel-sync kubekeel-join")
    with people.watch(cluster, carol, "s2") as watch:
        cluster.play("revoke", keel_revoke=name)
        watch.wait(2)
    for kubeconfig in (carol, revoked["alice"]):
        assert "ok" not in {answer(cluster, kubeconfig, server, "/api/v1/secrets") for server in SERVERS}
    assert answers(cluster, cluster.kubeconfig) == {"ok"}
    each(SERVERS, "systemctl start kubekeel-sync kubekeel-join")
    revoked["carol"] = carol


def test_a_name_means_every_certificate_so_far(cluster, revoked):
    name = 'zoë "<\\d>'
    first, second = people.admit(cluster, name)[0], people.admit(cluster, name)[0]
    with people.watch(cluster, second, "s1") as watch:
        cluster.play("revoke", keel_revoke=f"user:{name}")
        watch.wait(2)
    later = people.admit(cluster, name)[0]
    assert answers(cluster, first) == answers(cluster, second) == {"revoked"}
    assert answers(cluster, later) == {"ok"}
    revoked["by name"] = second


def test_a_kubelet_turns_a_revoked_certificate_away(cluster):
    erin, name = people.admit(cluster, "erin")
    url = lab.url(lab.addr("a1"), 10250)

    def is_served():
        asked = ("get", "--raw", "/pods", f"--server={url}")
        return not cluster.kubectl(*asked, kubeconfig=erin, check=False).returncode

    assert is_served()
    cluster.play("revoke", keel_revoke=name)
    wait_for("the kubelet to refuse", lambda: not is_served(), 5)


def test_bad_input_changes_nothing(cluster):
    record, good = etcdctl("s1", "get /kubekeel/record"), listed(cluster).popitem()[0]
    foreign = lab.ssh("s1", "openssl req -x509 -newkey rsa:2048 -noenc -keyout /dev/null -subj /CN=alice").stdout
    causes = {
        "c0123456789abcde": "No credential of this cluster has the id",
        str(people.with_certificate(cluster, foreign)): "it is of another cluster",
        str(people.copied_from(cluster, "s1", "admin")): "s1 is a server",
        "node:s2": "s2 is a server",
        "user:system:kube-scheduler": "is a server's own identity",
    }
    output = words(cluster.refused("revoke", keel_revoke=[good, *causes]))
    assert [cause for cause in causes.values() if cause not in output] == []
    assert "is no kubeconfig" in words(cluster.refused("revoke", keel_revoke=[good, str(cluster.inventory)]))
    assert f"It would revoke id:{good}" in cluster.play("revoke", "--check", keel_revoke=good)
    assert etcdctl("s1", "get /kubekeel/record") == record


def test_the_operators_own_can_go(cluster, revoked):
    revoked["own"] = cluster.file(cluster.kubeconfig.read_text(), ".kubeconfig")
    cluster.play("revoke", keel_revoke=str(cluster.kubeconfig))
    assert answers(cluster, cluster.kubeconfig) == {"revoked"}
    cluster.play("site")
    assert answers(cluster, cluster.kubeconfig) == {"ok"}
    assert answers(cluster, revoked["own"]) == {"revoked"}


@pytest.mark.slow
def test_it_composes_with_the_operators_authorisers_and_works_without_an_audit_log(cluster, revoked):
    """s1 and s2 end with an authoriser that allows everything, and s3 has a policy that logs nothing."""
    files, inventory = "/etc/kubekeel/current/files", yaml.safe_load(cluster.inventory.read_text())
    kinds = [{"type": kind, "name": kind.lower()} for kind in ("Node", "RBAC", "AlwaysAllow")]
    config = {"apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "AuthorizationConfiguration"}
    webhook = {
        **{"apiVersion": "v1", "kind": "Config", "current-context": "a", "users": [{"name": "a"}]},
        "clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:1"}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    }
    inventory["server"]["hosts"] = {
        "s1": {
            "keel_apiserver_args": {"authorization-config": f"{files}/own.yaml"},
            "keel_extra_files": {"own.yaml": {**config, "authorizers": kinds}},
            "keel_audit_log": False,
        },
        "s2": {
            "keel_apiserver_args": {
                "authorization-mode": "Node,RBAC,Webhook,AlwaysAllow",
                "authorization-webhook-config-file": f"{files}/webhook.yaml",
                "authorization-webhook-cache-authorized-ttl": "0",
            },
            "keel_extra_files": {"webhook.yaml": webhook},
        },
        "s3": {"keel_audit_policy": {"rules": [{"level": "None"}]}},
    }
    cluster.play("site", inventory=cluster.file(inventory))
    asked = ("auth", "can-i", "get", "secrets", "--as=nobody")
    assert [cluster.kubectl(*asked, on=on, check=False).stdout[:2] for on in SERVERS] == ["ye", "ye", "no"]
    frank, name = people.admit(cluster, "frank")
    with contextlib.ExitStack() as stack:
        spared = stack.enter_context(people.watch(cluster, cluster.kubeconfig, "s1"))
        watches = [stack.enter_context(people.watch(cluster, frank, server)) for server in SERVERS]
        assert "The API server of s3 has an audit policy" in words(cluster.play("revoke", keel_revoke=name))
        assert None not in [each.wait(2) for each in watches]
        assert spared.poll() is None
    assert answers(cluster, frank) == answers(cluster, revoked["alice"]) == {"revoked"}
    assert json.loads(lab.ssh("s2", "cat /run/kubekeel-revoked/authorizers.json").stdout)["authorizers"][3]["webhook"]
    cluster.play("site", keel_confirm=cluster.name)
