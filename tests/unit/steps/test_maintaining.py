import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import maintenance_mark


def step(cluster, state, name, **arguments):
    return cluster["s1"].module("maintenance", node=name, state=state, **{"tasks": "patch.yml", **arguments})


def progress(cluster, **arguments):
    return cluster["s1"].module("maintenance_progress", **{"tasks": "patch.yml", **arguments}).values


def test_no_other_playbook_lifts_its_cordon(cluster):
    step(cluster, "started", "s2")
    cluster.settle(1000)
    assert cluster.lock_holder == "s2 is in maintenance"
    step(cluster, "failed", "s2")
    assert "s2 is in maintenance" in cluster.run().site().warnings[0]
    for state in ("started", "ended"):
        step(cluster, state, "s2", tasks="")
    assert (cluster.cordoned(), cluster.lock_holder) == ({"s2"}, "")
    for state in ("started", "ended"):
        step(cluster, state, "s2")
    assert (cluster.cordoned(), cluster.lock_holder) == (set(), "")


def test_a_node_that_is_not_ready_takes_no_pods_when_it_returns_in_the_middle(single):
    single["a1"].power_off()
    single.settle(60)
    assert single.ready_nodes() == {"s1"}
    step(single, "started", "a1")
    single["a1"].power_on()
    single.settle(60)
    assert (single.ready_nodes(), single.cordoned()) == ({"s1", "a1"}, {"a1"})
    step(single, "ended", "a1")
    assert single.cordoned() == set()


def test_no_node_outside_the_batch_follows_an_unfinished_one(cluster):
    step(cluster, "started", "a1")
    with pytest.raises(KeelError, match="The maintenance of a1 is not finished, so s2 was not touched"):
        step(cluster, "started", "s2")
    assert cluster.cordoned() == {"a1"}
    step(cluster, "started", "s2", batch=["a1", "s2"])
    assert progress(cluster) == {"done": [], "unfinished": ["a1", "s2"]}


def test_progress_is_kept_for_those_tasks_until_all_nodes_are_done(single):
    for name, done in (("s1", ["s1"]), ("a1", [])):
        step(single, "started", name)
        step(single, "ended", name)
        assert progress(single, tasks="other.yml")["done"] == []
        progress(single, finish=["s1", "a1"])
        assert progress(single)["done"] == done


def test_site_starts_no_service_that_the_operators_tasks_have_stopped(single):
    single["a1"].host.disk.create(maintenance_mark.PATH, "")
    single["a1"].systemd.act("stop", ["kubekeel-kubelet.service"])
    with pytest.raises(KeelError, match="maintain is running its tasks here"):
        single.run().site()
    assert single.ready_nodes() == {"s1"}
    single.settle(3600)
    single.run().site()
    assert single.ready_nodes() == {"s1", "a1"}
