"""Any two servers bring the cluster up, with no Ansible run."""

import time

import pytest

from harness import lab, wait_for
from harness.cluster import each, pids

SERVERS = ("s1", "s2", "s3")
VIP = "192.168.77.200"


def holders(servers):
    return [host for host, text in each(servers, "ip -o address").items() if f"{VIP}/" in text]


def answers(cluster):
    return not cluster.kubectl("get", "nodes", "--request-timeout=1s", check=False).returncode


def test_the_vip_moves_when_its_holder_loses_power(cluster):
    assert f"server: https://{VIP}:6443" in cluster.kubeconfig.read_text()
    wait_for("the API at the VIP", lambda: answers(cluster))
    (holder,) = holders(SERVERS)
    lab.off(holder)
    cut_at = time.monotonic()
    wait_for("the API at the VIP", lambda: answers(cluster), 10, interval=0.1)
    print(f"\nthe VIP answered {time.monotonic() - cut_at:.1f} s after the power cut")
    assert len(holders([host for host in SERVERS if host != holder])) == 1

    output = cluster.refused("status")
    assert f"PROBLEM: {holder}: etcd down, API server down" in output
    assert "etcd survives 0 more failure(s)" in output
    assert f"remove_node -e keel_nodes={holder}" in output
    lab.on(holder)


@pytest.mark.parametrize("pair", [("s2", "s3"), ("s1", "s3"), ("s1", "s2")], ids="+".join)
def test_two_servers_serve_after_a_power_cut_of_everything(cluster, pair):
    lab.off(*SERVERS, "a1")
    lab.on(*pair, "a1")
    wait_for("the API", lambda: answers(cluster), 120)
    cluster.check_network("".join(pair), [pair[0]], client="a1", by_name=False)
    cluster.remove_pods()


def test_status_works_without_quorum_and_changes_nothing(cluster):
    lab.off("s2")
    before = pids("s1", "a1")
    output = cluster.refused("status")
    assert "(from disk)" in output
    assert "PROBLEM: etcd has no quorum" in output
    assert "Next: start s2, s3" in output
    assert {
        key: pid for key, pid in pids("s1", "a1").items() if key[1] in ("etcd", "kubelet")
    }.items() <= before.items()
    lab.on("s2", "s3")
    wait_for("a healthy cluster", lambda: "The cluster is healthy." in cluster.play("status"), 120)
