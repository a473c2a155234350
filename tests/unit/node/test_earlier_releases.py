"""Releases side by side. The later release is made here, by adding a field and a certificate."""

import dataclasses
import json
import typing
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats, layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import (
    KeelError,
    RefusedError,
    UnreachableError,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import protocol
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.protocol import Answer, Request
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import Record
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import ClusterSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Claim, Member, Peer, ServerList
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import leaves
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import admission
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import datastore
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import join_client
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.join.certificate_order import Order
from builders import A1, DIRECTORY, PASSWORD, REPOSITORY, S2, SERVER, SERVER_TOKEN, real_record
from fakes.cluster import Cluster
from test_join_server import server  # noqa: F401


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


@pytest.mark.parametrize(
    ("header", "number"), [("", 1), ("nonsense=, answer=0", 1), ("record=2, answer=2", 2), ("answer=9", 2)]
)
def test_a_join_server_answers_in_the_format_of_its_client(server, later, header, number):  # noqa: F811
    server.requests.cluster = lambda: Answer("datastore", later.public(), DIRECTORY)
    told = f"{protocol.FORMATS_HEADER}: {header}\r\n" if header else ""
    answer = json.loads(server.send(f"GET /v1/cluster HTTP/1.1\r\nHost: x\r\n{told}\r\n".encode())[1])
    assert (answer["format"], "novelty" in answer["trust"]["settings"]) == (number, number == 2)


def test_a_server_tells_its_own_host_what_it_reads(server, later, monkeypatch):  # noqa: F811
    monkeypatch.setattr(layout, "JOIN_PORT", server.port)
    assert join_client.formats_read_by(Host(), "127.0.0.1", later.server_bundle()) == dict.fromkeys(
        ("record", "answer", "node-config", "server", "directory", "identity", "member", "request"), 2
    )


@pytest.mark.parametrize(
    ("reads", "refusal"),
    [({"record": 2}, None), ({}, "s4 runs an earlier release"), (UnreachableError(), "s4 does not answer")],
)
def test_the_record_takes_a_new_format_only_once_every_server_reads_it(later, monkeypatch, reads, refusal):
    joining, written = Peer("s4", "192.0.2.4", SERVER), []

    def formats_read_by(host, ip, authorities):
        if ip == joining.ip and isinstance(reads, Exception):
            raise reads
        return reads if ip == joining.ip else {"record": 2}

    monkeypatch.setattr(join_client, "formats_read_by", formats_read_by)
    store = datastore.Datastore(Host(), SimpleNamespace(write=lambda values, **_: written.append(values)), [])
    store.members = lambda: {"s4": Member(joining, ""), "a1": Member(A1, "")}
    view = datastore.View(real_record(), DIRECTORY)
    store.swap(view, real_record().changed())
    if refusal:
        with pytest.raises(KeelError, match=f"needs format 2 of the bootstrap record, and {refusal}"):
            store.swap(view, later)
    else:
        store.swap(view, later)
    assert len(written) == (1 if refusal else 2)


def test_a_server_that_could_not_read_the_record_is_not_let_in(later):
    admission.check_server(Request(S2, PASSWORD, SERVER_TOKEN, formats={"record": 2}), later, None)
    with pytest.raises(RefusedError, match="too old to read the bootstrap record"):
        admission.check_server(Request(S2, PASSWORD, SERVER_TOKEN), later, None)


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


def fields_in(kind):
    for each in typing.get_args(kind):
        yield from fields_in(each)
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        for each in dataclasses.fields(kind):
            yield f"{kind.__name__}.{each.name}", each
            yield from fields_in(hints[each.name])


def test_a_field_that_the_released_record_lacks_says_which_format_added_it():
    released = (REPOSITORY / "tests/fixtures/released/record-fields.txt").read_text().split()
    assert set(released) <= {name for name, _ in fields_in(Record)}
    added = {name: each.metadata.get(formats.SINCE, {}) for name, each in fields_in(Record) if name not in released}
    assert {name for name, since in added.items() if not {"record", "answer"} <= set(since)} == set()
