"""The soak's schedule, and its account of which writes must be there."""

import itertools

import pytest

from soak import schedule
from soak.ledger import Ledger
from soak.schedule import FAULTS, FIRST_HOSTS, GROW, KILL, OPERATIONS, REMOVE, WRITER, servers_of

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
        assert turn.target in ({""} if turn.fault == KILL else set(turn.hosts) - {WRITER})


@pytest.mark.parametrize("seed", SEEDS)
def test_each_operation_meets_every_fault_before_any_twice(seed):
    turns = first(200, seed)
    for operation in OPERATIONS:
        assert {*[turn.fault for turn in turns if turn.operation == operation][: len(FAULTS)]} == set(FAULTS)


@pytest.mark.parametrize("seed", SEEDS)
def test_fifty_rounds_replace_every_secret_and_reconfigure_every_component(seed):
    played = {(turn.operation, turn.subject) for turn in first(50, seed)}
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
