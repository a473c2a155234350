"""etcd's leadership changes hands only while every API server that can be held is."""

from unittest.mock import Mock

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import RefusedError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.protocol import Request
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.membership import NotYetError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import node_files
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster import leadership
from fakes import cluster as clusters
from fakes.etcd import FakeMembers


def held(cluster):
    return [each.machine.name for each in cluster.serving(units.APISERVER) if each.paused_until > cluster.world.now]


@pytest.fixture
def cluster():
    return clusters.running()


@pytest.fixture
def calls(cluster, monkeypatch):
    """Each flush and handover, with the API servers that were held at that moment."""
    seen = []
    for name, real in (("flush", FakeMembers.flush), ("hand_over", FakeMembers.hand_over)):

        def note(self, *members, name=name, real=real):
            seen.append((name, members[-1].name, held(cluster)))
            real(self, *members)

        monkeypatch.setattr(FakeMembers, name, note)
    return seen


def handovers(calls):
    return [call[1:] for call in calls if call[0] == "hand_over"]


def test_the_leader_hands_over_to_the_member_that_restarted_last(cluster, calls):
    cluster["s3"].systemd.act("restart", [units.service(units.DATASTORE)])
    cluster.settle(2)
    assert '"before-etcd-stops"' in cluster["s1"].service(units.DATASTORE).text
    leadership.before_stop(cluster["s2"].host)
    assert calls == []
    leadership.before_stop(cluster["s1"].host)
    every = ["s1", "s2", "s3"]
    # The members are flushed side by side, and listed in the order in which they happened to join.
    assert (sorted(calls[:-1]), calls[-1]) == ([("flush", name, every) for name in every], ("hand_over", "s3", every))
    assert held(cluster) == []


def test_a_server_that_does_not_answer_is_passed_over(cluster, calls):
    cluster["s2"].systemd.act("stop", [units.service(units.JOIN)])
    leadership.before_stop(cluster["s1"].host)
    assert [names for _, names in handovers(calls)] == [["s1", "s3"]]


def test_a_hold_that_has_run_out_is_taken_again(cluster, calls, monkeypatch):
    delays = [1]
    monkeypatch.setattr(FakeMembers, "flush", lambda *_: delays and cluster.world.sleep(delays.pop()))
    leadership.before_stop(cluster["s1"].host)
    assert [names for _, names in handovers(calls)] == [["s1", "s2", "s3"]]


def test_a_handover_that_fails_releases_the_writes_and_lets_etcd_stop(cluster, monkeypatch, caplog):
    def refuse(*_):
        raise NotYetError("request timed out")

    monkeypatch.setattr(FakeMembers, "hand_over", refuse)
    leadership.before_stop(cluster["s1"].host)
    assert (held(cluster), "request timed out" in caplog.text) == ([], True)


def test_a_member_that_other_hosts_use_stops_while_they_are_held(monkeypatch):
    cluster, seen = clusters.running(clusters.SPLIT), []
    systemd = cluster["e2"].systemd
    monkeypatch.setattr(systemd, "terminate", lambda unit: (seen.append(held(cluster)), systemd.act("stop", [unit])))
    leadership.before_stop(cluster["e2"].host)
    assert (seen, held(cluster), cluster["e2"].service(units.DATASTORE)) == ([["c1", "c2"]], [], None)


def test_an_api_server_is_released_although_its_join_server_used_the_member_that_has_stopped(cluster, monkeypatch):
    requests = cluster["s1"].service(units.JOIN).requests
    request = Request(cluster.state("s2").node, node_files.password(cluster["s2"].host))
    monkeypatch.setattr(leadership, "HOLD_SECONDS", 60)
    requests.hold(request)
    store = requests.load()[1]
    answers = [UnreachableError("no connection"), store.member("s2")]
    monkeypatch.setattr(type(store), "member", Mock(side_effect=answers))
    requests.release(request)
    assert cluster["s1"].service(units.APISERVER).paused_until <= cluster.world.now


def test_a_leader_that_is_removed_hands_over_first(cluster, calls):
    cluster.run().remove_node("s1")
    assert [names for _, names in handovers(calls)] == [["s2", "s3"]]


@pytest.mark.parametrize(("name", "password_of"), [("a1", "a1"), ("s2", "a1")])
def test_only_a_server_may_hold_an_api_server(cluster, name, password_of):
    request = Request(cluster.state(name).node, node_files.password(cluster[password_of].host))
    with pytest.raises(RefusedError):
        cluster["s1"].service(units.JOIN).requests.hold(request)
    assert held(cluster) == []
