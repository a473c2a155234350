"""Releases side by side. The later release is made here, by adding a field and a certificate."""

import dataclasses
import json
import typing
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import (
    UnreachableError,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import protocol
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.protocol import Answer
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import Record
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import ClusterSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Claim, ServerList
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import leaves
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.join_client import JoinClient
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.join.certificate_order import Order
from builders import A1, DIRECTORY, REPOSITORY, real_record
from fakes.cluster import Cluster


@dataclass(frozen=True)
class LaterSettings(ClusterSettings):
    novelty: str = field(default="", metadata={formats.SINCE: {"record": 2, "answer": 2}})


@pytest.fixture
def later(monkeypatch):
    """A record that uses the later release's field."""
    monkeypatch.setattr(formats, "NEWEST", {**formats.NEWEST, "record": 2, "answer": 2})
    return replace(real_record(), settings=LaterSettings(novelty="used"))


def test_a_new_field_raises_only_its_own_kinds_format_and_only_once_it_is_used(later):
    assert formats.dumps(replace(later, settings=LaterSettings())) == formats.dumps(real_record())
    assert json.loads(formats.dumps(later))["format"] == 2
    assert json.loads(formats.dumps(Claim("s1")))["format"] == 1
    with pytest.raises(formats.NewerFormatError):
        formats.loads(Claim, '{"format": 2, "founder": "s1"}', "The claim")


OTHER_RELEASES = {
    "reads up to format": {"format": 99},
    "runs an earlier release": {"formats": {"record": 2, "answer": 2}},
}


@pytest.mark.parametrize("cause", OTHER_RELEASES)
def test_a_server_of_another_release_is_passed_over(cause):
    ours = json.loads(formats.dumps(Answer("datastore", real_record().public(), DIRECTORY)))
    answers = {"https://other": {**ours, **OTHER_RELEASES[cause]}, "https://same": ours}
    host = Host(network=SimpleNamespace(ask_join_server=lambda url, *_: (200, json.dumps(answers[url]).encode())))
    assert JoinClient(host, list(answers), "a CA").ask(protocol.CLUSTER)[0] == "https://same"
    with pytest.raises(UnreachableError, match=cause):
        JoinClient(host, ["https://other"], "a CA").ask(protocol.CLUSTER)


def test_an_agent_passes_over_a_server_that_does_not_sign_all_that_it_needs():
    signed = {leaf.name: "certificate" for leaf in leaves.of(A1, ClusterSettings())}
    order, answer = (
        Order(Cluster("a1=agent")["a1"].host, A1),
        Answer("datastore", real_record(), ServerList(), certificates=signed),
    )
    order.validate(answer)
    del signed["kube-proxy"]
    with pytest.raises(UnreachableError, match="does not sign kube-proxy"):
        order.validate(answer)


def fields_in(kind, released):
    """What lies inside a new field has come with that field."""
    for each in typing.get_args(kind):
        yield from fields_in(each, released)
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        for each in dataclasses.fields(kind):
            yield f"{kind.__name__}.{each.name}", each
            if f"{kind.__name__}.{each.name}" in released:
                yield from fields_in(hints[each.name], released)


def test_a_field_that_the_released_record_lacks_says_which_format_added_it():
    released = (REPOSITORY / "tests/fixtures/released/record-fields.txt").read_text().split()
    assert set(released) <= {name for name, _ in fields_in(Record, released)}
    added = {
        name: each.metadata.get(formats.SINCE, {}) for name, each in fields_in(Record, released) if name not in released
    }
    assert {name for name, since in added.items() if not {"record", "answer"} <= set(since)} == set()
