import pytest


def status(cluster):
    values = cluster["s1"].module("cluster_info").values
    return values, {node["name"]: node for node in values["cluster"]["nodes"]}


def test_a_healthy_cluster(cluster):
    values, nodes = status(cluster)
    assert (values["healthy"], values["cluster"]["survivable_failures"]) == (True, 1)
    assert {name: node["kubelet"] for name, node in nodes.items()} == dict.fromkeys(cluster.inventory, "Ready")


@pytest.mark.parametrize("name", ["s3", "a1"])
def test_a_dead_host_is_named(cluster, name):
    cluster[name].power_off()
    values, _ = status(cluster)
    assert not values["healthy"]
    assert name in str(values["problems"])


def test_without_quorum_it_answers_from_the_disk(cluster):
    for name in ("s2", "s3"):
        cluster[name].power_off()
    values, nodes = status(cluster)
    assert (values["healthy"], values["cluster"]["source"]) == (False, "disk")
    assert [nodes[name]["etcd"] for name in ("s1", "s2")] == ["no quorum", "down"]
