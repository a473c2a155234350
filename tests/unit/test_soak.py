"""The soak's schedule, and its account of which writes must be there."""

import argparse
import functools
import itertools

import pytest

from soak import kinds, schedule, sight
from soak.__main__ import operations
from soak.ledger import Ledger
from soak.schedule import FIRST_HOSTS, GROW, OPERATIONS, REMOVE, WRITER, Blow, Stage, servers_of
from soak.sight import Trouble

SEEDS = range(20)


def first(count, seed, chosen=schedule.EVERYTHING):
    return list(itertools.islice(schedule.rounds(seed, chosen), count))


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
        assert set(turn.after.hosts) == members
        assert len(servers_of(turn.after.hosts)) >= 3
        for blow in turn.blows:
            assert blow.target in (
                {""} if blow.kind in (kinds.KILL, kinds.KILLED_DRILL) else set(turn.hosts) - {WRITER}
            )
        assert len({blow.target for blow in turn.blows}) == len(turn.blows)
        assert sum(blow.kind in kinds.GRAVE for blow in turn.blows) <= 1


@pytest.mark.parametrize("seed", SEEDS)
def test_each_operation_meets_every_fault_before_any_twice(seed):
    turns = first(200, seed)
    for operation, faults in schedule.FIRST_FAULTS.items():
        met = [turn.blows[0].kind for turn in turns if turn.operation == operation][: len(faults)]
        assert len(set(met)) == len(met)
        # Trials end for good once a snapshot of the new version is taken.
        assert set(met) == set(faults) or operation in (schedule.TRIAL, schedule.BACK, schedule.UPGRADE)


def test_a_hundred_faults_meet_every_operation_and_kill_a_drill():
    """A round has at most two faults."""
    for seed in range(50):
        turns = first(50, seed)
        assert {turn.operation for turn in turns} == {schedule.HEAL, *OPERATIONS}, seed
        assert kinds.KILLED_DRILL in {turn.blows[0].kind for turn in turns}, seed


@pytest.mark.parametrize("seed", SEEDS)
def test_each_step_of_an_upgrade_starts_where_it_can(seed):
    starts = {schedule.TRIAL: Stage.OLD, schedule.BACK: Stage.TRIAL, schedule.UPGRADE: Stage.TRIAL}
    for before, turn in itertools.pairwise(first(100, seed)):
        assert before.after.stage is starts.get(turn.operation, before.after.stage)


def test_a_restore_leads_to_its_snapshots_version():
    def stage(*operations):
        return functools.reduce(lambda state, each: state.after(each, ""), operations, schedule.State()).stage

    assert stage("trial", "snapshot", "upgrade", "restore") is Stage.OLD
    assert stage("trial", "upgrade", "snapshot", "restore") is Stage.NEW


@pytest.mark.parametrize(
    ("typed", "played"),
    [
        ("upgrade,back,trial", "trial back trial upgrade"),
        ("upgrade", "upgrade"),
        ("heal, Upgrade,", "heal upgrade heal heal heal"),
        ("policy", "policy policy policy policy policy"),
    ],
)
def test_only_the_chosen_operations_are_played(typed, played):
    assert [turn.operation for turn in first(5, 1, operations(typed))] == played.split()


@pytest.mark.parametrize(("typed", "advice"), [("", "heal,grow"), ("revoke,x", "heal,grow"), ("back", "without trial")])
def test_a_choice_that_cannot_be_played_is_refused(typed, advice):
    with pytest.raises(argparse.ArgumentTypeError, match=advice):
        operations(typed)


@pytest.mark.parametrize("seed", SEEDS)
def test_thirty_rounds_hold_every_kind_of_fault_and_pairs(seed):
    turns = first(30, seed)
    assert {blow.kind for turn in turns for blow in turn.blows} >= {*kinds.PASSING, kinds.NETWORK, *kinds.LASTING}
    assert {len(turn.blows) for turn in turns} == {1, 2}


def test_status_must_name_what_was_struck_and_what_the_probes_see(monkeypatch):
    monkeypatch.setattr(sight.lab, "addr", {"s1": "10.0.0.1", "s2": "10.0.0.11", "a1": "10.0.0.3"}.get)
    output = "a1 s1\n- 'PROBLEM: s3: no traffic between it and 10.0.0.11, although'\n- 'Next: start a1'"
    seen, blows = [Trouble("s2", "pods"), Trouble("a1", "pods")], [Blow(kinds.HUNG, "s1", "etcd")]
    assert sight.unnamed(output, seen, blows) == ["a1", "s1"]
    assert sight.unnamed(output, [Trouble("the cluster", "writes")], []) == ["that writes fail"]
    assert sight.unnamed("PROBLEM: etcd has no quorum", [Trouble("the cluster", "writes")], []) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_hundred_operations_replace_every_secret_and_reconfigure_every_component(seed):
    played = {(turn.operation, turn.subject) for turn in first(200, seed)}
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
