import contextlib
import itertools
import threading
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, refuse_all
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Member
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import cluster_lock, gateway
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd.client import Entry, Etcd
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd.datastore import LOCK
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster import reboot
from builders import S1


class Leases:
    """As much of etcd as a lock uses."""

    def __init__(self):
        self.keys, self.seconds, self.numbers, self.refused = {}, {}, itertools.count(1), threading.Semaphore(0)

    def read(self, key):
        return {name: entry for name, entry in self.keys.items() if name == key and entry.lease in self.seconds}

    def write(self, values, *, unchanged, lease):
        if all(self.read(key).get(key, Entry("", 0)).revision == at for key, at in unchanged.items()):
            self.keys.update({key: Entry(value, next(self.numbers), lease) for key, value in values.items()})

    def grant(self, seconds):
        lease = next(self.numbers)
        self.seconds[lease] = seconds
        return lease

    def keep_alive(self, lease):
        if lease not in self.seconds:
            self.refused.release()
        return lease in self.seconds

    def revoke(self, lease):
        self.seconds.pop(lease, None)

    def give_to(self, holder):
        self.seconds.clear()
        self.write({LOCK: holder}, unchanged={}, lease=self.grant(15))

    @property
    def holder(self):
        return self.read(LOCK).get(LOCK, Entry("", 0)).value


@pytest.fixture
def etcd():
    return Leases()


def test_a_holder_learns_before_its_next_step_that_another_has_the_lock(etcd):
    with pytest.raises(cluster_lock.LostLockError), cluster_lock.held(etcd, "s1 restarts") as lock:
        lock.check()
        etcd.give_to("s1 restarts")
        lock.check()
    assert etcd.holder == "s1 restarts"


def test_a_step_that_has_outlived_its_lease_fails_at_its_end(etcd, monkeypatch):
    monkeypatch.setattr(cluster_lock, "_RENEW_SECONDS", 0.01)
    with pytest.raises(cluster_lock.LostLockError), cluster_lock.held(etcd, "a slow step"):
        etcd.give_to("another")
        # By the second refusal, the first has been taken in.
        assert all(etcd.refused.acquire(timeout=10) for _ in range(2))


@pytest.mark.parametrize(
    ("answer", "alive"), [({"result": {"ID": "1", "TTL": "15"}}, True), ({"result": {"ID": "1"}}, False), ({}, True)]
)
def test_only_etcds_word_ends_a_lease(monkeypatch, answer, alive):
    monkeypatch.setattr(gateway, "ask", lambda *_: answer)
    assert Etcd([("192.0.2.1", 2379)]).keep_alive(1) is alive


@pytest.fixture
def cordoned(etcd, monkeypatch):
    names = set()
    node = {"status": {"nodeInfo": {"bootID": "1"}, "conditions": [{"type": "Ready", "status": "True"}]}}
    store = SimpleNamespace(etcd=etcd, member=lambda _: (Member(S1, ""), 1), view=lambda: None)
    monkeypatch.setattr(reboot.fetching, "cluster", lambda: contextlib.nullcontext((None, store, None)))
    monkeypatch.setattr(reboot, "Kube", lambda: SimpleNamespace(node=lambda _: node))
    monkeypatch.setattr(reboot.safety, "check_pause", lambda *_, **__: ())
    monkeypatch.setattr(reboot.draining, "drain", lambda *_, **__: names.add("s1"))
    monkeypatch.setattr(reboot.draining, "uncordon", lambda _, name: names.remove(name))
    monkeypatch.setattr(cluster_lock.commands, "retry", lambda action, *_, **__: action())
    return names


def begin_reboot():
    return reboot.before("s1", 1, pods_only=False, dry_run=False)


def test_a_reboot_keeps_the_lock_beyond_its_process(etcd, cordoned):
    begin_reboot()
    assert (cordoned, etcd.holder, list(etcd.seconds.values())) == ({"s1"}, "s1 reboots", [900])


def test_a_reboot_that_finds_the_lock_busy_has_changed_nothing(etcd, cordoned):
    etcd.give_to("another")
    with pytest.raises(cluster_lock.LockedError, match="Nothing was changed"):
        begin_reboot()
    assert cordoned == set()


def test_a_gate_that_closes_during_the_drain_says_what_was_done(etcd, cordoned, monkeypatch):
    monkeypatch.setattr(reboot.safety, "check_pause", lambda *_, **__: refuse_all(["s2 is down."] * len(cordoned)))
    with pytest.raises(KeelError, match=r"^s2 is down\. s1 was drained, and is back in service"):
        begin_reboot()
    assert (cordoned, etcd.holder) == (set(), "")
