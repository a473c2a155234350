import contextlib
from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import membership
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.membership import EtcdMember, NotYetError
from hypothesis import given, settings
from hypothesis import strategies as st


def url(number):
    return f"https://192.0.2.{number}:2380"


def cluster(states):
    """A letter for each member: u is up, d down, l a learner that has started, n one that has not."""
    return [
        EtcdMember(f"id{n}", "" if state == "n" else f"s{n}", url(n), state in "ln", state in "ul")
        for n, state in enumerate(states, 1)
    ]


def has_quorum(members):
    votes = [member.healthy for member in members if not member.learner]
    return votes.count(True) > votes.count(False)


def with_member(members, number, **fields):
    return [replace(each, **fields) if each.peer_url == url(number) else each for each in members]


def decided(members, action, number):
    """The members after the product has had its say on `action`."""
    own = next((each for each in members if each.peer_url == url(number)), None)
    if action == "stop":
        # Clusters of one or two are told of the pause.
        return members if membership.check_stop(members, url(number)) else with_member(members, number, healthy=False)
    if action == "remove":
        if own is not None:
            membership.check_remove(members, own)
        return [each for each in members if each is not own]
    move = membership.next_move(members, f"s{number}", url(number), has_data=action == "join with data")
    if move.action == "add":
        assert all(each.healthy and not each.learner for each in members)
        return [*members, EtcdMember(f"id{number}", "", url(number), learner=True)]
    if move.action == "replace":
        assert not move.member.healthy
        return [each for each in members if each != move.member]
    if move.action == "resume":
        return with_member(members, number, name=f"s{number}", learner=False, healthy=True)
    return members


actions = st.sampled_from(["stop", "remove", "join blank", "join with data", "crash", "boot"])


@settings(max_examples=300)
@given(st.text("uud", min_size=1, max_size=5), st.lists(st.tuples(actions, st.integers(1, 6)), min_size=5, max_size=30))
def test_no_decision_loses_quorum(states, events):
    members = cluster(states)
    for action, number in events:
        if action in ("crash", "boot"):
            members = with_member(members, number, healthy=action == "boot")
        elif has_quorum(members):
            with contextlib.suppress(KeelError):
                members = decided(members, action, number)
            assert has_quorum(members)


@pytest.mark.parametrize(
    ("states", "number", "has_data", "expected"),
    [
        ("u", 2, False, "add"),
        ("uuu", 4, True, "add"),
        ("uuu", 3, True, "nothing"),
        ("uud", 3, True, "nothing"),
        ("uud", 3, False, "replace"),
        ("uun", 3, False, "resume"),
        ("uul", 3, True, "resume"),
    ],
)
def test_next_move(states, number, has_data, expected):
    assert membership.next_move(cluster(states), f"s{number}", url(number), has_data=has_data).action == expected


@pytest.mark.parametrize(("states", "cause"), [("uud", "s3 is down"), ("uun", "192.0.2.3 has not finished")])
def test_a_new_member_waits_for_a_dead_one_or_a_learner(states, cause):
    with pytest.raises(NotYetError, match=cause):
        membership.next_move(cluster(states), "s4", url(4), has_data=False)


def test_a_running_member_keeps_its_name():
    with pytest.raises(KeelError, match="keel_node_name"):
        membership.next_move(cluster("uuu"), "s1", url(9), has_data=False)


def test_stopping():
    assert membership.check_stop(cluster("uuu"), url(1)) == ""
    assert membership.check_stop(cluster("uud"), url(3)) == ""
    assert "pauses" in membership.check_stop(cluster("uul"), url(1))
    with pytest.raises(NotYetError, match="s3 is down"):
        membership.check_stop(cluster("uud"), url(1))


def test_a_dead_member_is_removed_before_a_live_one():
    members = cluster("uud")
    membership.check_remove(members, members[2])
    with pytest.raises(KeelError, match="s3 is down"):
        membership.check_remove(members, members[0])


def test_the_last_member_stays():
    members = cluster("ul")
    with pytest.raises(KeelError, match="last etcd member"):
        membership.check_remove(members, members[0])


@pytest.mark.parametrize(("states", "spare"), [("u", 0), ("uu", 0), ("uuu", 1), ("uuuu", 1), ("uul", 0), ("udd", -1)])
def test_survivable_failures(states, spare):
    assert membership.survivable(cluster(states)) == spare
