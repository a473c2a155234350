"""A server with a stale disk hands out nothing stale, and a run with a host down does what is safe."""

import json

from harness import lab, wait_for
from harness.cluster import PKI, block, pids, restarted, stored, unblock


def asked(host):
    """What the host's join server answers."""
    answer = json.loads(lab.ssh(host, f"curl -sS --cacert {PKI}/server-ca.crt https://{host}:9345/v1/cluster").stdout)
    return answer["source"], answer["trust"]["generation"]


def names_of(host):
    return lab.ssh(
        host, "openssl s_client -connect 127.0.0.1:6443 </dev/null | openssl x509 -noout -ext subjectAltName"
    ).stdout


def test_a_run_with_a_host_down_changes_the_others_and_names_it(cluster):
    lab.off("s3")
    before = pids("s1", "s2", "a1")
    cluster.variables["keel_tls_sans"] = "api.example.com, [2001:db8::1]"
    assert "SKIPPED: s3 did not answer" in cluster.refused("site")
    names = "DNS:api.example.com, IP Address:2001:DB8:"
    wait_for("the new names", lambda: names in names_of("s1") and names in names_of("s2"), 90)
    assert restarted(before, pids("s1", "s2", "a1")) == set()


def test_a_restart_that_would_lose_quorum_is_refused(cluster):
    before = pids("s1", "s2")
    assert "would lose quorum, because s3 is down" in cluster.refused("site", keel_etcd_args={"snapshot-count": 5000})
    assert pids("s1", "s2") == before


def test_a_stale_server_answers_with_the_datastores_generation(cluster):
    lab.on("s3")
    wait_for("its answer", lambda: asked("s3") == ("datastore", 2), 90)
    assert stored("s3", "trust.json")["generation"] == 1


def test_cut_off_it_says_disk_and_a_newer_node_does_not_apply_that(cluster):
    wait_for("a1 to follow", lambda: stored("a1", "trust.json")["generation"] == 2)
    others = f"{lab.addr('s1')}, {lab.addr('s2')}"
    block("s3", f"ip daddr {{ {others} }} drop")
    block("a1", f"ip daddr {{ {others} }} tcp dport 9345 reject")
    wait_for("its answer", lambda: asked("s3") == ("disk", 1))
    result = cluster.module("a1", "join")
    assert (result["source"], result["generation"], result["changed"]) == ("disk", 2, False)
    assert "generation 1) is older than this node's" in result["passed_over"][0]["reason"]
    assert stored("a1", "trust.json")["generation"] == 2
    unblock("s3", "a1")
    wait_for("s3 to be back", lambda: asked("s3") == ("datastore", 2))
    cluster.play("site")
    assert stored("s3", "trust.json")["generation"] == 2
