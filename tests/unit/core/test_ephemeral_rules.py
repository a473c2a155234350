"""Silence, tickets, and the mark in join.yaml."""

import json
import re
from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import join_file, variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import Record
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Member
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation import (
    authorization,
    marks,
    rules,
    tickets,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation.section import NODE, USER
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import ephemeral
from builders import A1, paper_record

NOW = 1_800_000_000
JOIN = f"urls: [s1]\ntoken: keel1:{'ab' * 32}:agent:0123456789ab.{'f' * 48}\n"


@pytest.mark.parametrize("name", ["ephemeral", "node_ephemeral", "keel_node_ephemeral"])
@pytest.mark.parametrize(
    ("word", "value"), [("true", True), ("Yes", True), ('"True" ', True), ("1", True), ("no", False)]
)
def test_the_mark_as_people_type_it(name, word, value):
    assert join_file.parse(f"{JOIN}{name}: {word}\r\n").settings["node_ephemeral"] is value


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("ephemeral: maybe", "Use true or false"),
        ("ephemral: true", "Did you mean keel_node_ephemeral"),
        ("ephemeral: true\nrole: server", "A server cannot be ephemeral"),
        ("ephemeral: true\nrole: [etcd]", "A server cannot be ephemeral"),
    ],
)
def test_a_wrong_mark_is_refused(more, cause):
    with pytest.raises(KeelError, match=cause):
        join_file.parse(JOIN + more)


def test_the_timeout_has_a_minimum():
    with pytest.raises(KeelError, match=r"keel_ephemeral_timeout is 10 s.*at least 2m"):
        variables.normalise({"ephemeral_timeout": 10})


def listen(silences, moments, renewals, unregistered=()):
    for now in moments:
        found = renewals(now)
        silences.note(now, {name: Member(A1, "", 0, name not in unregistered) for name in found}, found)
    return silences


def test_a_nodes_clock_does_not_matter():
    silences = listen(ephemeral.Silences(), range(0, 601, 5), lambda now: {"late": f"1970 {-now}", "dead": "2999"})
    assert silences.is_overdue("dead", 600) and not silences.is_overdue("late", 120)


def test_a_gap_in_listening_gives_the_whole_timeout_again():
    silences = listen(ephemeral.Silences(), [*range(0, 590, 5), *range(9000, 9600, 5)], lambda now: {"s": now, "e": ""})
    assert not silences.is_overdue("e", 600)
    assert listen(silences, [9600], lambda now: {"s": now, "e": ""}).is_overdue("e", 600)


def test_hosts_that_never_registered_hold_nothing_up():
    silences = listen(ephemeral.Silences(), range(0, 601, 5), lambda now: {"s": now, "x": "", "y": ""}, "xy")
    assert silences.is_overdue("x", 600)


def gone(record, name, ticket, now):
    return rules.added(record, [replace(rules.new(record, NODE, name, now), ticket=ticket)])


def denies(record, name, ticket, *more):
    return rules.denies(record.revocations, marks.KUBELET + name, [marks.TICKET + ticket, *more])


def sizes(record):
    return len(formats.dumps(record)), len(authorization.text({"authorizers": []}, record.revocations))


def test_more_nodes_than_the_list_holds_leave_one_entry_that_does_not_grow():
    record, ended, measured = paper_record(), [], set()
    living = tickets.new(record, NOW)
    for now in range(NOW + 60, NOW + 60 * 501, 60):
        for number in range(10):
            ended.append((f"n{now}-{number}", tickets.new(record, now)))
            record = gone(record, *ended[-1], now)
        record = tickets.folded(record, [living], now + 30)
        measured.add(sizes(record))
    assert len(ended) > rules.MOST and len(record.revocations) == len(measured) == 1
    assert all(denies(record, *each) for each in ended) and not denies(record, "old", living)
    assert not rules.denies(record.revocations, marks.KUBELET + "a1", ["system:nodes"])
    assert formats.loads(Record, formats.dumps(record), "It") == record
    assert denies(tickets.folded(gone(record, "old", living, now), [], now + 600), "old", living)


def test_a_server_whose_clock_is_behind_gives_a_ticket_that_holds_and_revokes_for_good():
    record = gone(paper_record(), "e1", tickets.new(paper_record(), NOW), NOW)
    after = rules.later_marks(record, NODE, "e1")
    record = tickets.folded(record, [], NOW + 30)
    ticket = tickets.new(record, NOW - 900)
    assert not denies(record, "e1", ticket, *after)
    assert denies(gone(record, "e1", "", NOW - 900), "e1", ticket, *after)


def test_a_name_that_has_had_certificates_without_a_ticket_stays_revoked():
    record = gone(gone(paper_record(), "a1", "", NOW), "a1", tickets.new(paper_record(), NOW), NOW + 1)
    assert rules.denies(tickets.folded(record, [], NOW + 600).revocations, marks.KUBELET + "a1", [])


def test_the_union_of_two_records_revokes_what_either_did():
    one, two, three, four = (tickets.new(paper_record(), NOW + each) for each in range(4))
    older = tickets.folded(gone(paper_record(), "c", three, NOW), [one, two], NOW + 60)
    newer = tickets.folded(gone(paper_record(), "d", four, NOW), [one, three], NOW + 90)
    for both in (rules.union(older, [newer]), rules.union(newer, [older])):
        assert [denies(both, "x", each) for each in (one, two, three, four)] == [False, True, True, True]


def test_a_full_list_holds_up_no_departure():
    record = paper_record()
    record = rules.added(record, [rules.new(record, USER, f"u{each}", NOW) for each in range(rules.MOST)])
    assert denies(gone(record, "e1", ticket := tickets.new(record, NOW), NOW), "e1", ticket)


def test_the_conditions_for_many_living_nodes_fit_and_leave_no_gap():
    living = [tickets.new(paper_record(), NOW + each) for each in range(9000)]
    last = tickets.new(paper_record(), NOW + 9000)
    record = tickets.folded(gone(paper_record(), "e1", last, NOW), living, NOW + 60)
    listed = json.loads(authorization.text({"authorizers": []}, record.revocations))["authorizers"]
    conditions = [each["webhook"]["matchConditions"][0]["expression"] for each in listed[1:]]
    assert max(map(len, conditions)) < 100_000
    ranges = [re.findall(r"'kubekeel:ticket:(\w*)'", each) for each in conditions]
    assert ranges == [["", living[3999]], [living[3999], living[7999]], [living[7999], last]]
