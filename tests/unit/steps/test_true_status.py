"""Every host of the inventory has a row in `status`, with a true cause and advice that reaches it."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import node_status


def rows(status):
    return {node["name"] for node in status["cluster"]["nodes"]}


@pytest.mark.parametrize(("name", "cause"), [("a1", "no longer a member"), ("s3", "no Node for it")])
def test_a_host_whose_node_was_deleted(cluster, name, cause):
    cluster.api.send("DELETE", f"/api/v1/nodes/{name}")
    cluster.settle()
    status = cluster.run().status()
    assert rows(status) == set(cluster.inventory)
    assert [problem.startswith(name) and cause in problem for problem in status["problems"]] == [True]
    lines, works = node_status.report(cluster[name].host)
    assert ([cause in line for line in lines if line.startswith("PROBLEM")], works) == ([True], False)


@pytest.mark.parametrize(("is_on", "cause"), [(True, "is blank, and has not joined"), (False, "did not answer")])
def test_a_host_that_has_never_joined(cluster, is_on, cause):
    machine = cluster.add("s4", "server")
    if not is_on:
        machine.power_off()
    status = cluster.run().status()
    assert [line.split()[0] for line in status["table"][2:7]] == ["s1", "s2", "s3", "s4", "a1"]
    assert [problem.startswith("s4") and cause in problem for problem in status["problems"]] == [True]


def test_a_node_that_has_got_no_pod_range(single):
    single.api.patch("/api/v1/nodes/a1", {"spec": {"podCIDR": None}})
    assert "a1: its Node has no part of the pod range 10.42.0.0/16" in single.run().status()["problems"][0]


def test_a_member_whose_host_is_blank_again(cluster):
    cluster["a1"].module("reset", confirm="prod")
    assert "its host is blank" in cluster.run().status()["problems"][0]


def test_an_agent_whose_servers_now_run_another_cluster_does_not_work(single):
    single["s1"].module("reset", confirm="prod")
    del single.inventory["a1"]
    single.run().site()
    lines, works = node_status.report(single["a1"].host)
    assert ("cannot prove its cluster's CA" in "".join(lines), works) == (True, False)


def test_an_agent_outside_the_inventory_is_not_sent_to_a_playbook(single):
    single.run(kubernetes_version="1.34.3", limit=["s1"]).upgrade()
    del single.inventory["a1"]
    single.settings["kubernetes_version"] = "1.34.3"
    (notice,) = [each for each in single.run().status()["notices"] if "a1" in each]
    assert "kubelet is 1.33.4 on a1. Those nodes take Kubernetes" in notice
    single["a1"].power_off()
    assert "cluster.site" not in single.run().status()["next_step"]


@pytest.mark.parametrize("unit", ["apiserver", "etcd", "kubelet"])
@pytest.mark.parametrize(("seconds", "is_healthy"), [(30, True), (1000, False)])
def test_during_a_rotation_only_an_outage_that_lasts_is_a_problem(cluster, unit, seconds, is_healthy):
    cluster.run().rotate(until="trust")
    cluster.settle()
    systemd = cluster["s3"].systemd
    for look in (cluster.run().status, lambda: cluster["s1"].module("cluster_info").values):
        systemd.act("stop", [f"kubekeel-{unit}.service"])
        back = cluster.world.now + seconds
        cluster.world.after_second = lambda back=back: (
            cluster.world.now == back and systemd.act("start", [f"kubekeel-{unit}.service"])
        )
        assert look()["healthy"] == is_healthy
