import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes import kube
from fakes.cluster import SPLIT, running


def remove(cluster, *names, on="s1", **arguments):
    return cluster[on].module("removal", nodes=[{"name": name} for name in names], **arguments)


@pytest.mark.parametrize("filtered", [False, True])
def test_a_budget_stops_a_removal_even_if_the_kubelets_port_is_filtered(cluster, filtered):
    cluster.pod("guarded", "a1", "ReplicaSet", annotation=kube.BUDGETED)
    cluster["a1"].blocked_ports |= {layout.KUBELET_PORT} if filtered else set()
    with pytest.raises(KeelError, match="a1 was not drained within 3 s"):
        remove(cluster, "a1", state="drained", drain_timeout="3s")


def test_a_dead_server_goes_without_a_drain_and_may_be_named_by_its_address(cluster):
    cluster.pod("guarded", "s3", annotation=kube.BUDGETED)
    cluster["s3"].power_off()
    assert remove(cluster, cluster["s3"].ip, state="drained").changes == ()
    assert remove(cluster, cluster["s3"].ip).values == {"nodes": ["s3"]}
    assert (set(cluster.members), cluster.api.node("s3")) == ({"s1", "s2"}, None)


@pytest.mark.parametrize(
    ("name", "refusal"), [("a9", "has no node a9"), ("s1", "cannot remove itself"), ("s2", "quorum")]
)
def test_refusals_change_nothing(cluster, name, refusal):
    if name == "s2":
        cluster["s3"].power_off()
    with pytest.raises(KeelError, match=refusal):
        remove(cluster, name)
    assert len(cluster.members) == 3


def test_the_last_ready_api_server_stays():
    cluster = running(SPLIT)
    cluster["c2"].power_off()
    with pytest.raises(KeelError, match="the last API server that is ready"):
        remove(cluster, "c1", on="e1")


def test_deleting_a_dead_servers_node_frees_its_place_and_a_live_ones_does_not(cluster):
    cluster["s3"].power_off()
    for name in ("s2", "s3"):
        cluster.api.send("DELETE", f"/api/v1/nodes/{name}")
    cluster.settle()
    assert set(cluster.members) == {"s1", "s2"}
    del cluster.inventory["s3"]
    cluster.run().site()
    assert cluster.ready_nodes() == {"s1", "s2", "a1"}


def test_an_agent_whose_node_was_deleted_joins_again(cluster):
    cluster.api.send("DELETE", "/api/v1/nodes/a1")
    cluster.settle()
    assert "join the cluster again as a1" in cluster.run().site().changes["a1"]
    assert "a1" in cluster.ready_nodes()
