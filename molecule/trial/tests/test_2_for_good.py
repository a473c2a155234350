"""Every node moves to 1.34.3: v1 is in the inventory, x1 is not, x2 is off, and x3 comes from an older image."""

import itertools
import re

import pytest

from harness import lab, probe, wait_for
from harness.cluster import changed, each, pids, words
from harness.upgrades import SERVERS, api_servers, join_without_ssh, kubelets, prepare, run_as, serving, watching_nodes

OLD, NEW = "1.33.4", "1.34.3"


@pytest.fixture(autouse=True)
def _new_version(cluster):
    cluster.variables["keel_kubernetes_version"] = NEW


def states_of(host, states):
    return [state for state, _ in itertools.groupby(state[1:] for state in states if state[0] == host)]


def takes_pods(cluster, host):
    node = cluster.get("node", host)
    return host in cluster.ready_nodes() and not node["spec"].get("unschedulable") and not node["spec"].get("taints")


def test_a_plain_upgrade_takes_the_agents_that_are_up(cluster):
    lab.off("x2")
    wait_for("x2 to be NotReady", lambda: "x2" not in cluster.ready_nodes(), 120)
    with watching_nodes() as states, serving(cluster), probe.writing(cluster, "v1") as writes:
        output = words(cluster.play("upgrade"))
    assert writes.failed == []
    assert (api_servers(cluster), run_as(cluster)) == ([NEW] * 3, {"1.34"})
    assert kubelets(cluster) == {**dict.fromkeys((*SERVERS, "v1", "x1"), NEW), "x2": OLD}
    assert states_of("x1", states)[:2] == [(OLD, True), (OLD, False)], "it is drained first"
    assert takes_pods(cluster, "x1")
    assert "x1" in output
    assert "x2" in output


def test_one_that_was_off_and_one_from_an_older_image_catch_up_before_they_take_pods(cluster):
    prepare(cluster, "x3", OLD)
    with watching_nodes() as states:
        lab.on("x2")
        join_without_ssh(cluster, "x3")
        wait_for("both to take pods", lambda: takes_pods(cluster, "x2") and takes_pods(cluster, "x3"), 240)
    for host in ("x2", "x3"):
        assert (OLD, True) not in states_of(host, states)
        assert states_of(host, states)[-1] == (NEW, True)
    cluster.check_network("caught-up", ["x1", "x2"], client="x3")


def test_now_only_a_snapshot_goes_back(cluster):
    before = pids(*SERVERS)
    named = re.search(r"/var/lib/kubekeel/snapshots/\S+\w", cluster.refused("upgrade", keel_upgrade_rollback=True))[0]
    assert f"k8s{OLD}" in named
    assert named in "".join(each(SERVERS, "ls /var/lib/kubekeel/snapshots/* 2>/dev/null; true").values()).split()
    assert pids(*SERVERS) == before


def test_nothing_is_left_to_do(cluster):
    assert "The cluster is healthy." in cluster.play("status")
    assert changed(cluster.play("upgrade")) == set()
    assert changed(cluster.play("site")) == set()
