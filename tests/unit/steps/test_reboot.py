import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd.cluster_lock import LockedError
from fakes import kube


def begin(cluster, name="s2", **arguments):
    return cluster["s1"].module("maintenance", node=name, state="started", **arguments)


def end(cluster, begun, name="s2"):
    return cluster["s1"].module("maintenance", node=name, state="ended", boot_id=begun.values["boot_id"])


def reboot(machine):
    machine.power_off()
    machine.power_on()


def test_a_server_is_drained_and_locked_until_it_is_back(cluster):
    managed, by_hand = cluster.pod("managed", "s2", "ReplicaSet"), cluster.pod("by-hand", "s2")
    on_every_node = cluster.pod("everywhere", "s2", "DaemonSet")
    begun = begin(cluster, drain_discard=True)
    cluster.settle(60)
    assert (cluster.cordoned(), cluster.lock_holder) == ({"s2"}, "s2 reboots")
    assert [bool(cluster.api.get(path)) for path in (managed, by_hand, on_every_node)] == [False, True, True]
    reboot(cluster["s2"])
    assert end(cluster, begun).warnings == ()
    assert (cluster.cordoned(), cluster.lock_holder) == (set(), "")


def test_an_operators_cordon_stays(cluster):
    cluster.api.patch("/api/v1/nodes/a1", {"spec": {"unschedulable": True}})
    begun = begin(cluster, "a1")
    assert cluster.lock_holder == ""
    reboot(cluster["a1"])
    end(cluster, begun, "a1")
    assert cluster.cordoned() == {"a1"}


def test_a_reboot_that_finds_the_lock_busy_has_changed_nothing(cluster):
    cluster.give_lock_to("another")
    with pytest.raises(LockedError, match="Nothing was changed"):
        begin(cluster)
    assert cluster.cordoned() == set()


def test_no_server_goes_down_while_another_is(cluster):
    cluster["s3"].power_off()
    with pytest.raises(KeelError, match="quorum"):
        begin(cluster)
    assert (cluster.cordoned(), cluster.lock_holder) == (set(), "")


def test_a_gate_that_closes_during_the_drain_says_what_was_done(cluster):
    cluster.world.after_write = lambda kind: kind == "api" and cluster["s3"].power_off()
    with pytest.raises(KeelError, match="s2 was not rebooted, and is back in service"):
        begin(cluster)
    assert (cluster.cordoned(), cluster.lock_holder) == (set(), "")


def test_a_disruption_budget_keeps_the_node_in_service(cluster):
    cluster.pod("guarded", "s2", "ReplicaSet", annotation=kube.BUDGETED)
    with pytest.raises(KeelError, match=r"default/guarded \(its disruption budget"):
        begin(cluster, drain_timeout="3s")
    assert (cluster.cordoned(), cluster.lock_holder) == (set(), "")


@pytest.mark.parametrize(("is_on", "cause"), [(False, "its etcd is not healthy"), (True, "its Node is not Ready")])
def test_a_host_that_stays_down_or_never_went_down_is_not_back(cluster, is_on, cause):
    begun = begin(cluster)
    if not is_on:
        cluster["s2"].power_off()
    with pytest.raises(KeelError, match=f"s2 is not back after 300 s: {cause}"):
        end(cluster, begun)
    assert (cluster.cordoned(), cluster.lock_holder) == ({"s2"}, "")


def test_a_lock_that_ran_out_meanwhile_is_told(cluster):
    begun = begin(cluster)
    cluster.give_lock_to("another")
    reboot(cluster["s2"])
    assert "The cluster lock ran out" in end(cluster, begun).warnings[0]
    assert cluster.lock_holder == "another"


def test_a_stranger_is_refused(cluster):
    with pytest.raises(KeelError, match="a9 is not a member"):
        begin(cluster, "a9")
