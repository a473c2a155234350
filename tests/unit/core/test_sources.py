import contextlib

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import (
    KeelError,
    RefusedError,
    UnreachableError,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Identity, Peer, ServerList
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import sources
from builders import A1, AGENT, CONTROL_PLANE_ONLY, DIRECTORY, ETCD_ONLY, S1, SERVER
from hypothesis import given
from hypothesis import strategies as st

versions = st.tuples(st.integers(1, 3), st.integers(1, 5))
numbers = st.lists(st.integers(1, 6), unique=True)


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        (SERVER, ("datastore", "load_balancer", "join_server", "disk")),
        (ETCD_ONLY, ("datastore", "load_balancer", "join_server", "disk")),
        (CONTROL_PLANE_ONLY, ("load_balancer", "join_server", "disk")),
        (AGENT, ("join_server", "disk")),
    ],
)
def test_order(roles, expected):
    node = Peer("n", "192.0.2.9", roles)
    assert sources.order(node, joined=True) == expected
    assert sources.order(node, joined=False) == ("join_server",)


def asking(**answers):
    def ask(source):
        if isinstance(answers[source], Exception):
            raise answers[source]
        return answers[source]

    return ask


def test_the_first_answer_is_used_and_the_reasons_are_kept():
    choice = sources.first("abc", asking(a=UnreachableError("timed out"), b="record"))
    assert choice == sources.Choice("b", "record", (sources.PassedOver("a", "timed out"),))


def test_a_refusal_stops_the_search():
    with pytest.raises(RefusedError):
        sources.first("ab", asking(a=RefusedError("wrong_token", "no"), b="record"))


def test_every_reason_is_told_when_nothing_answers():
    with pytest.raises(UnreachableError, match="a: down; b: slow"):
        sources.first("ab", asking(a=UnreachableError("down"), b=UnreachableError("slow")))


@given(st.sampled_from([S1, A1]), versions, st.lists(st.lists(st.none() | versions, min_size=3, max_size=3)))
def test_a_node_never_goes_back_to_an_older_record(node, held, rounds):
    identity = Identity(node, "c1", held[0], "joined")
    for offers in rounds:
        offered = {**dict(zip(("datastore", "load_balancer", "join_server"), offers, strict=True)), "disk": held}

        def ask(source, offered=offered):
            if offered[source] is None:
                raise UnreachableError("down")
            sources.validate(identity, offered["disk"], "c1", offered[source])
            return offered[source]

        with contextlib.suppress(KeelError):
            applied = sources.first(sources.order(node, joined=True), ask).answer
            assert applied >= held
            held = applied


def test_an_older_record_is_passed_over_rather_than_fatal():
    with pytest.raises(UnreachableError, match="older than this node's"):
        sources.validate(Identity(A1, "c1", 2, "joined"), (2, 1), "c1", (1, 99))


@pytest.mark.parametrize(
    ("cluster_id", "version", "cause"), [("c2", (1, 1), "from cluster c2"), ("c1", (2, 1), "restored without")]
)
def test_another_cluster_or_epoch_stops_a_server(cluster_id, version, cause):
    with pytest.raises(KeelError, match=cause) as caught:
        sources.validate(Identity(S1, "c1", 1, "joined"), (1, 5), cluster_id, version)
    assert not isinstance(caught.value, UnreachableError)


def test_an_agent_follows_a_restore_and_a_server_its_own_epoch():
    sources.validate(Identity(A1, "c1", 1, "joined"), (1, 5), "c1", (2, 1))
    sources.validate(Identity(S1, "c1", 1, "joined"), (1, 5), "c1", (1, 5))


@given(numbers, numbers, numbers, st.sampled_from(["{}", "{}:9345", "https://{}/", "HTTPS://{}:9345"]))
def test_a_node_tries_every_other_server_once_and_never_itself(known, configured, own, spelling):
    directory = ServerList(tuple(Peer(f"s{n}", f"192.0.2.{n}", SERVER) for n in known))
    typed = variables.normalise({"join_url": [spelling.format(f"192.0.2.{n}") for n in configured]})["join_url"]
    urls = sources.join_urls(directory, typed, {f"192.0.2.{n}" for n in own})
    assert sorted(urls) == [f"https://192.0.2.{n}:9345" for n in sorted({*known, *configured} - {*own})]


def test_known_servers_come_before_the_configured_url():
    urls = sources.join_urls(DIRECTORY, ["https://lb.example:443", "https://s1:9345"], {"192.0.2.1", "s1"})
    assert urls == ["https://192.0.2.2:9345", "https://192.0.2.3:9345", "https://lb.example:443"]
