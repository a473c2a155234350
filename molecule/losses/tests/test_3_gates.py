"""A gate is neither skipped, nor passed on paper."""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import lab, wait_for
from harness.cluster import block, changed, etcdctl, pids, stored, unblock


def shared_settings():
    """As the datastore has them."""
    ask = "curl -sS --cacert /etc/kubekeel/current/pki/server-ca.crt https://s1:9345/v1/cluster"
    answer = json.loads(lab.ssh("a1", ask).stdout)
    assert answer["source"] == "datastore"
    return answer["trust"]["settings"]


def test_settings_that_fail_their_gate_are_not_saved(cluster):
    cluster.refused("site", keel_tls_sans="api.example.com", keel_scheduler_args={"no-such-flag": "1"})
    assert shared_settings()["tls_sans"] == []
    assert changed(cluster.play("site")) == set()
    cluster.play("site", keel_tls_sans="api.example.com")
    assert shared_settings()["tls_sans"] == stored("a1", "trust.json")["settings"]["tls_sans"] == ["api.example.com"]
    assert changed(cluster.play("site", keel_tls_sans="api.example.com")) == set()
    cluster.play("site", keel_tls_sans=[])


def test_a_coredns_image_that_does_not_run_is_taken_back(cluster):
    before = shared_settings()["coredns_image"]
    assert "CoreDNS is not available" in cluster.refused("site", keel_coredns_image="lab.local/missing:1")
    assert shared_settings()["coredns_image"] == before
    cluster.play("site", keel_coredns_image="")


def test_a_reboot_drains_nothing_while_the_lock_is_busy(cluster):
    def cordoned():
        return "unschedulable" in cluster.get("node", "s1")["spec"]

    lease = etcdctl("s1", "lease grant 20").split()[1]
    etcdctl("s1", f"put --lease={lease} /kubekeel/lock 'another run'")
    with ThreadPoolExecutor() as pool:
        started = pool.submit(cluster.module, "s1", "maintenance", node="s1", state="started")
        wait_for("the drain", cordoned)
        holder = etcdctl("s1", "get /kubekeel/lock --print-value-only")
        assert started.result()["changes"] == ["drain s1"]
    cluster.module("s1", "maintenance", node="s1", state="ended")
    assert holder == "s1 reboots\n"
    assert etcdctl("s1", "get /kubekeel/lock") == ""


def test_a_run_whose_lock_has_run_out_stops(cluster):
    def lease():
        return json.loads(etcdctl("s1", "get /kubekeel/lock -w json")).get("kvs", [{}])[0].get("lease")

    with cluster.started("site", keel_apiserver_args={"v": 1}) as run:
        etcdctl("s1", f"lease revoke {wait_for('the lock', lease, 120, interval=0.05):x}")
        assert run.wait(300) != 0
    assert "lost the cluster lock" in run.log.read_text()
    cluster.play("site", keel_apiserver_args={})


def test_a_ready_node_is_drained_although_its_kubelet_cannot_be_reached(cluster):
    cluster.guarded_pod("a1")
    before = pids("a1")
    block("s1", f"ip daddr {lab.addr('a1')} tcp dport 10250 drop")
    try:
        output = cluster.refused("remove_node", keel_nodes="a1", keel_confirm="prod", keel_drain_timeout="3s")
    finally:
        unblock("s1")
        cluster.kubectl("delete", "deployment,pdb", "guarded")
    assert "its disruption budget allows no eviction" in output
    assert pids("a1") == before


def test_join_installs_its_package_also_in_the_background(cluster):
    package = lab.ssh("a1", "readlink /usr/local/bin/kubekeel").stdout
    lab.ssh(
        "a1",
        "cd /usr/local/bin; cp kubekeel /opt/kubekeel/node/0.pyz; ln -sf /opt/kubekeel/node/0.pyz kubekeel",
    )
    task = {
        "kubekeel.cluster.join": {},
        "async": 60,
        "poll": 1,
        "register": "done",
        "failed_when": "done.source != 'join_server'",
    }
    cluster.play(cluster.file([{"hosts": "a1", "gather_facts": False, "tasks": [task]}]))
    assert lab.ssh("a1", "readlink /usr/local/bin/kubekeel").stdout == package
