"""A node that is out stays out, through its boot and a restore, and a server's keys are replaced in one run."""

import json
from pathlib import Path

import pytest

from harness import lab, people, probe, wait_for
from harness.cluster import PKI, changed, each, etcdctl, journal, words
from harness.people import answer, answers


def nodes(cluster):
    return {node["metadata"]["name"] for node in cluster.get("nodes")["items"]}


def check_stays_out(cluster, host):
    """Its kubelet tries to register, and its sync service to renew."""
    assert etcdctl("s1", f"get /kubekeel/members/{host}") == ""
    since = lab.ssh(host, "date +%s; systemctl restart kubekeel-kubelet kubekeel-sync").stdout.strip()

    def has_said(unit, text):
        said = lab.ssh(host, f"journalctl -u kubekeel-{unit} --since @{since}").stdout
        assert text in said, said[-3000:]
        return True

    wait_for("its kubelet to be refused", lambda: has_said("kubelet", "Unable to register node"))
    wait_for("its password to be refused", lambda: has_said("sync", f"no member {host}"))
    assert answers(cluster, people.copied_from(cluster, host, "kubelet")) == {"revoked"}
    assert host not in nodes(cluster)


def test_an_agent_cannot_claim_a_live_nodes_address(cluster):
    token = cluster.module("s1", "credentials", join_token=True)["join_token"].rpartition(":")[2]
    ask = "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout /dev/null -subj /CN=x"
    request = {
        **{"format": 1, "password": "p" * 32, "token": token},
        "node": {"name": "x1", "ip": lab.addr("a1"), "roles": ["worker"]},
        "signing_requests": {"kubelet-serving": lab.ssh("a2", ask).stdout},
    }
    said = lab.ssh("a2", "curl -sk --data-binary @- https://s1:9345/v1/certificates", stdin=json.dumps(request)).stdout
    assert "is the address of the node a1, which is up" in said
    assert etcdctl("s1", "get /kubekeel/members/x1") == ""


def test_a_node_that_is_removed_while_off_cannot_return(cluster, revoked):
    held = {leaf: people.copied_from(cluster, "a2", leaf) for leaf in ("kubelet", "kube-proxy")}
    assert {answer(cluster, each, "s1") for each in held.values()} == {"ok"}
    lab.off("a2")
    with people.session(cluster, held["kube-proxy"], "s2", "ADDED", "get", "--raw", "/api/v1/nodes?watch=1") as watch:
        cluster.play("remove_node", keel_nodes="a2", keel_confirm=cluster.name)
        watch.wait(2)
    assert set().union(*(answers(cluster, each) for each in held.values())) == {"revoked"}
    assert answers(cluster, people.copied_from(cluster, "a1", "kube-proxy")) == {"ok"}
    lab.on("a2")
    check_stays_out(cluster, "a2")
    revoked.update(held)


def test_a_restore_of_an_older_snapshot_lets_nobody_back(cluster, revoked):
    cluster.use(server="s1 s2 s3", agent="a1")
    later, name = people.admit(cluster, "grace")
    cluster.play("restore", keel_snapshot=str(cluster.directory / "before.db"), keel_confirm=cluster.name)
    assert {what: answers(cluster, path) for what, path in revoked.items()} == {what: {"revoked"} for what in revoked}
    assert answers(cluster, later) == {"ok"}
    assert name in cluster.play("kubeconfig", keel_kubeconfig_action="list")
    check_stays_out(cluster, "a2")


def test_site_admits_it_anew_and_its_old_certificates_stay_out(cluster, revoked):
    cluster.use(server="s1 s2 s3", agent="a1 a2")
    cluster.play("site")
    assert "a2" in cluster.ready_nodes()
    assert answers(cluster, revoked["kubelet"]) == answers(cluster, revoked["kube-proxy"]) == {"revoked"}
    assert changed(cluster.play("site")) == set()


def test_the_api_server_judges_as_the_product_does(cluster):
    """The product's own judge decides what is listed and renewed, and stands for the API server in the unit tests."""
    program = Path(__file__).with_name("judging_program.py").read_text()
    verdicts = json.loads(lab.ssh("s1", "python3 -", stdin=program).stdout)
    assert [each for each in verdicts if each["ours"] != each["theirs"]] == []
    assert {each["ours"] for each in verdicts} == {True, False}


def test_a_name_that_passes_to_another_machine_ends_the_first_ones_certificates(cluster):
    held = people.copied_from(cluster, "a2", "kubelet")
    lab.wipe("a2")
    cluster.play("site")
    assert answers(cluster, held) == {"revoked"}
    assert answers(cluster, people.copied_from(cluster, "a2", "kubelet")) == {"ok"}


def test_a_removed_server_is_out_of_etcd_and_status_asks_for_rotate_all(cluster):
    pem = lab.ssh("s3", f"cat {PKI}/etcd-client.crt {PKI}/etcd-client.key").stdout
    lab.ssh("a1", "cat >/run/held.pem", stdin=pem)
    held = people.copied_from(cluster, "s3", "admin")

    def etcd_answers(port):
        ask = f"curl -sk -m 5 --http1.1 --cert /run/held.pem https://s1:{port}/version"
        return "etcdserver" in lab.ssh("a1", ask, check=False).stdout

    assert etcd_answers(2379) and etcd_answers(2380)
    lab.off("s3")
    assert "s3 was not cleaned" in words(cluster.play("remove_node", keel_nodes="s3", keel_confirm=cluster.name))
    assert answers(cluster, held, ("s1", "s2")) == {"revoked"}
    assert not etcd_answers(2379) and not etcd_answers(2380)
    assert "revoked" in journal("s1", "etcd")
    lab.up("s4")
    cluster.use(server="s1 s2 s4", agent="a1 a2")
    cluster.play("site")
    output = words(cluster.refused("status"))
    assert "the removed server s3 knew keys" in output
    assert "kubekeel.cluster.rotate_all" in output


@pytest.mark.slow
def test_rotate_all_replaces_every_secret_with_the_restarts_of_one_rotation(cluster):
    servers, files = ("s1", "s2", "s4"), "token encryption.json pki/*-ca.crt pki/service-account.key"

    def digests():
        return set(lab.ssh("s1", f"cd /etc/kubekeel/current; sha256sum {files}").stdout.splitlines())

    def starts():
        found = each(servers, "journalctl -o cat -u kubekeel-apiserver -u kubekeel-etcd | grep -c '^Started '")
        return sum(map(int, found.values()))

    heidi, name = people.admit(cluster, "heidi")
    cluster.play("revoke", keel_revoke=name)
    before, started, token = digests(), starts(), cluster.token.read_text()
    with probe.writing(cluster, "a1") as writes:
        cluster.kill_when("the phase sign", lambda text: "for phase sign" in text, "rotate_all")
        assert answers(cluster, heidi, servers) == {"revoked"}
        cluster.play("rotate_all")
    assert writes.failed == []
    assert not before & digests()
    assert cluster.token.read_text() != token
    # One rotation of the CAs restarts each API server three times, and each etcd member twice.
    assert starts() - started == len(servers) * 5
    assert "is healthy" in cluster.play("status")
    assert "ok" not in answers(cluster, heidi, servers)
    empty = "! grep -q revoked /run/kubekeel-revoked/authorizers.json"
    wait_for("the revocations to leave with their CA", lambda: each(servers, empty), 30)
