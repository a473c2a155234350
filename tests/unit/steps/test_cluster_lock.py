import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import cluster_lock, gateway
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd.client import Etcd
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd.datastore import LOCK
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import safety


def held(cluster, holder, **options):
    return cluster_lock.held(cluster["s1"].host.clock, cluster.etcd, holder, **options)


def test_the_lock_lasts_for_as_long_as_its_holder_works(cluster):
    with held(cluster, "a slow step"):
        cluster.settle(60)
        with pytest.raises(cluster_lock.LockedError, match="a slow step"), held(cluster, "another", wait_seconds=0):
            pass
    assert cluster.lock_holder == ""


def test_a_holder_learns_before_its_next_step_that_another_has_the_lock(cluster):
    with pytest.raises(cluster_lock.LostLockError), held(cluster, "s1 restarts") as lock:
        lock.check()
        cluster.give_lock_to("s1 restarts")
        lock.check()
    assert cluster.lock_holder == "s1 restarts"


def test_a_step_that_has_outlived_its_lease_fails_at_its_end(cluster):
    with pytest.raises(cluster_lock.LostLockError), held(cluster, "a slow step"):
        cluster.give_lock_to("another")
        cluster.settle(5)


def test_a_server_that_has_lost_the_lock_restarts_nothing(cluster, monkeypatch):
    def slow_gate(*_, **__):
        cluster.give_lock_to("another")
        return []

    monkeypatch.setattr(safety, "check_pause", slow_gate)
    before = cluster["s1"].service(units.APISERVER)
    with pytest.raises(cluster_lock.LostLockError):
        cluster.run(apiserver_args={"v": "1"}).site()
    assert cluster["s1"].service(units.APISERVER) is before
    assert cluster.etcd.read(LOCK)[LOCK].value == "another"


@pytest.mark.parametrize(
    ("answer", "alive"), [({"result": {"ID": "1", "TTL": "15"}}, True), ({"result": {"ID": "1"}}, False), ({}, True)]
)
def test_only_etcds_word_ends_a_lease(monkeypatch, answer, alive):
    monkeypatch.setattr(gateway, "ask", lambda *_: answer)
    assert Etcd([("192.0.2.1", 2379)]).keep_alive(1) is alive
