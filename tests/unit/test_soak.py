"""The soak's schedule, and its account of which writes must be there."""

import itertools

import pytest

from soak import kinds, schedule, sight
from soak.ledger import Ledger
from soak.schedule import FIRST_HOSTS, GROW, OPERATIONS, REMOVE, WRITER, Blow, servers_of
from soak.sight import Trouble

SEEDS = range(20)


def first(count, seed):
    return list(itertools.islice(schedule.rounds(seed), count))


def test_a_seed_decides_the_schedule():
    assert first(50, seed=1) == first(50, seed=1)
    assert first(50, seed=1) != first(50, seed=2)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_round_fits_the_cluster_that_the_last_one_left(seed):
    members = set(FIRST_HOSTS)
    for turn in first(200, seed):
        joining = {turn.subject} if turn.operation == GROW else set()
        leaving = {turn.subject} if turn.operation == REMOVE else set()
        assert not joining & members
        assert leaving <= members - {WRITER}
        assert set(turn.hosts) == members | joining
        members = (members | joining) - leaving
        assert set(turn.hosts_after) == members
        assert len(servers_of(turn.hosts_after)) >= 3
        for blow in turn.blows:
            assert blow.target in ({""} if blow.kind == kinds.KILL else set(turn.hosts) - {WRITER})
        assert len({blow.target for blow in turn.blows}) == len(turn.blows)
        assert sum(blow.kind in kinds.GRAVE for blow in turn.blows) <= 1


@pytest.mark.parametrize("seed", SEEDS)
def test_each_operation_meets_every_fault_before_any_twice(seed):
    turns = first(200, seed)
    for operation in OPERATIONS:
        met = [turn.blows[0].kind for turn in turns if turn.operation == operation]
        assert set(met[: len(kinds.INTERRUPTING)]) == set(kinds.INTERRUPTING)


@pytest.mark.parametrize("seed", SEEDS)
def test_thirty_rounds_hold_every_kind_of_fault_and_pairs(seed):
    turns = first(30, seed)
    assert {blow.kind for turn in turns for blow in turn.blows} == {*kinds.PASSING, kinds.NETWORK, *kinds.LASTING}
    assert {len(turn.blows) for turn in turns} == {1, 2}


def test_status_must_name_what_was_struck_and_what_the_probes_see(monkeypatch):
    monkeypatch.setattr(sight.lab, "addr", {"s1": "10.0.0.1", "s2": "10.0.0.11", "a1": "10.0.0.3"}.get)
    output = "a1 s1\n- 'PROBLEM: s3: no traffic between it and 10.0.0.11, although'\n- 'Next: start a1'"
    seen, blows = [Trouble("s2", "pods"), Trouble("a1", "pods")], [Blow(kinds.HUNG, "s1", "etcd")]
    assert sight.unnamed(output, seen, blows) == ["a1", "s1"]
    assert sight.unnamed(output, [Trouble("the cluster", "writes")], []) == ["that writes fail"]
    assert sight.unnamed("PROBLEM: etcd has no quorum", [Trouble("the cluster", "writes")], []) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_fifty_operations_replace_every_secret_and_reconfigure_every_component(seed):
    played = {(turn.operation, turn.subject) for turn in first(100, seed)}
    assert played >= {(operation, each) for operation, subjects in schedule.SUBJECTS.items() for each in subjects}


def acknowledged(first_number, last_number):
    return dict.fromkeys(range(first_number, last_number + 1), True)


def test_only_acknowledged_writes_are_owed():
    ledger = Ledger()
    ledger.note({1: True, 2: False, 3: True})
    assert ledger.problems({1, 3}) == ledger.problems({1, 2, 3}) == []
    assert ledger.problems({1, 2}) == ["1 acknowledged writes are lost, such as [3]"]


@pytest.fixture
def restored():
    """A snapshot during the writes 3 to 5, and its restore during 8 to 10."""
    ledger = Ledger()
    ledger.note(acknowledged(1, 2))
    owed = set(ledger.owed)
    ledger.note(acknowledged(3, 4))
    backup = ledger.backup(owed)
    ledger.note(acknowledged(5, 9))
    ledger.restored(backup, last_before=7)
    ledger.note(acknowledged(10, 12))
    return ledger


def test_writes_during_a_snapshot_or_a_restore_may_go_either_way(restored):
    assert restored.problems({1, 2, 11, 12}) == restored.problems({1, 2, 3, 4, 5, 8, 9, 10, 11, 12}) == []


def test_a_restore_excuses_no_write_from_before_the_snapshot_or_after_itself(restored):
    assert restored.problems({1, 12}) == ["2 acknowledged writes are lost, such as [2, 11]"]


def test_a_restore_must_undo_what_came_after_the_snapshot(restored):
    assert restored.problems(range(1, 13)) == [
        "2 writes from after the snapshot have outlived its restore, such as [6, 7]"
    ]


def test_lost_look_ups_are_excused_only_while_a_struck_host_runs_dns(monkeypatch):
    monkeypatch.setattr(sight.lab, "addr", lambda _host: "10.0.0.1")
    output, blows = "PROBLEM: s2: it is down. Next: run site", [Blow(kinds.PARTITION, "s2", "")]
    assert sight.unnamed(output, [Trouble("s1", "DNS")], blows, ["s2"]) == []
    assert sight.unnamed(output, [Trouble("s1", "DNS")], blows, ["s3"]) == ["s1"]
    assert sight.unnamed(output, [Trouble("s1", "pods")], blows, ["s2"]) == ["s1"]
