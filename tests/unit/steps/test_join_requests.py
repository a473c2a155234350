"""The admission rules, over a datastore in memory."""

import time
from dataclasses import replace
from types import SimpleNamespace

import openssl_tool as openssl
import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import RefusedError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import tokens
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.protocol import Request
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import ClusterSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import (
    Confirmation,
    Member,
    Peer,
    ServerList,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import keygen, pki
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import admission, rotation
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd.datastore import View
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster import join_requests
from builders import A1, AGENT, DIRECTORY, PASSWORD, S1, S2, SERVER, SERVER_TOKEN, paper_record, real_record

S4 = Peer("s4", "192.0.2.4", SERVER)
OTHER_PASSWORD = "x" * 32
CSRS = dict.fromkeys(("kubelet", "kubelet-serving", "kube-proxy"), pki.signing_request(pki.new_key()))


class Store:
    def __init__(self):
        self.record, self.reachable = real_record(), True
        self.bound, self.tokens, self.confirmed = {}, {}, {}
        self.join_token, self.confirm = self.tokens.get, self.confirmed.__setitem__

    def view(self):
        if not self.reachable:
            raise UnreachableError("no quorum")
        return View(self.record, DIRECTORY, "sealed", 1)

    def member(self, name):
        return self.bound.get(name), 0

    def members(self):
        return self.bound

    def departed(self):
        return {}

    def confirmations(self):
        return self.confirmed

    def bind(self, member, revision, view, sealed):
        self.bound[member.node.name] = member
        return True

    def mint(self, **fields):
        token, kept = tokens.mint("", time.time(), 3600)
        self.tokens[kept.id] = replace(kept, **fields)
        return token.secret


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def requests(store, monkeypatch):
    monkeypatch.setattr(join_requests.JoinRequests, "load", lambda self: (SimpleNamespace(node=S1), store))
    monkeypatch.setattr(join_requests.fetching, "cached", lambda node_state: View(real_record(), DIRECTORY, "cached"))
    monkeypatch.setattr(join_requests.node_files, "password", lambda host: PASSWORD)
    monkeypatch.setattr(join_requests, "answers", lambda host, member: True)
    monkeypatch.setattr(join_requests, "is_deleted", lambda host, member: False)
    monkeypatch.setattr(join_requests.pod_ranges, "shortage", lambda host, store, shared, node: "")
    return join_requests.JoinRequests(Host())


def agent(token="", node=A1, password=PASSWORD):
    return Request(node, password, token, signing_requests=CSRS, takes_marks=True)


def refusal(route, request):
    with pytest.raises(RefusedError) as caught:
        route(request)
    return caught.value.code


def test_an_agent_gets_certificates_and_no_secret(requests, store):
    answer = requests.certificates(agent(store.mint()))
    assert openssl.verifies(answer.certificates["kubelet-serving"], answer.trust.server_bundle(), "-verify_hostname a1")
    assert {key.secret for keys in answer.trust.keys.values() for key in keys} == {answer.sealed} == {""}
    assert PASSWORD not in repr(store.bound["a1"])


def test_a_member_renews_with_its_password_alone(requests, store):
    assert refusal(requests.certificates, agent()) == "unknown_node"
    requests.certificates(agent(store.mint()))
    assert set(requests.certificates(agent()).certificates) == set(CSRS)
    assert refusal(requests.certificates, agent(node=replace(A1, ip="192.0.2.99"))) == "unknown_node"


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"expires": 1}, "expired_token"),
        ({"revoked": True}, "revoked_token"),
        ({"names": ("a2",)}, "wrong_token"),
        ({"digest": "other"}, "wrong_token"),
    ],
)
def test_unfit_join_tokens(requests, store, fields, code):
    assert refusal(requests.certificates, agent(store.mint(**fields))) == code
    assert store.bound == {}


def test_a_name_stays_with_its_machine_until_a_token_for_that_name_rebinds_it(requests, store):
    requests.certificates(agent(store.mint()))
    assert refusal(requests.certificates, agent(store.mint(), password=OTHER_PASSWORD)) == "name_taken"
    requests.certificates(agent(store.mint(names=("a1",)), password=OTHER_PASSWORD))
    assert refusal(requests.certificates, agent()) == "unknown_node"


@pytest.mark.parametrize(
    ("name", "ip", "code"),
    [
        ("s2", "192.0.2.21", "name_taken"),
        ("a1", "192.0.2.2", "name_taken"),
        ("a1", "10.43.0.1", "name_taken"),
        ("a1", "10.42.3.4", "name_taken"),
        ("192.0.2.22", "192.0.2.21", "name_taken"),
        ("kubernetes.default.svc", "192.0.2.21", "malformed"),
        ("join.kubekeel.invalid", "192.0.2.21", "malformed"),
        ("A1", "192.0.2.21", "malformed"),
        ("a1", "127.0.0.1", "malformed"),
    ],
)
def test_an_agent_gets_no_name_that_belongs_to_others(requests, store, name, ip, code):
    assert refusal(requests.certificates, agent(store.mint(), Peer(name, ip, AGENT))) == code


def test_bootstrap_data_is_for_servers_with_the_server_token(requests, store):
    assert refusal(requests.bootstrap, Request(S4, PASSWORD, store.mint())) == "not_a_server"
    assert refusal(requests.bootstrap, Request(A1, PASSWORD, SERVER_TOKEN)) == "not_a_server"
    assert refusal(requests.bootstrap, Request(S4, PASSWORD, "")) == "wrong_token"
    assert refusal(requests.bootstrap, Request(S1, PASSWORD, SERVER_TOKEN)) == "own_node"
    assert refusal(requests.certificates, agent(store.mint(), S4)) == "malformed"
    assert requests.bootstrap(Request(S4, PASSWORD, SERVER_TOKEN, enrol=True)).sealed == "sealed"
    assert list(store.bound) == ["s4"]


def test_an_outgoing_token_serves_only_members(requests, store):
    store.record = rotation.begin(store.record, "r1", {"token": keygen.token_key("the-next-server-token")})
    store.bound["s2"] = Member(S2, tokens.digest(PASSWORD))
    assert requests.bootstrap(Request(S2, PASSWORD, SERVER_TOKEN)).sealed == "sealed"
    assert refusal(requests.bootstrap, Request(S4, PASSWORD, SERVER_TOKEN)) == "wrong_token"


def test_the_disk_answers_only_without_the_datastore_and_admits_nobody(requests, store):
    store.record = store.record.changed()
    assert (requests.cluster().source, requests.cluster().trust.generation) == ("datastore", 2)
    store.reachable = False
    assert (requests.cluster().source, requests.cluster().trust.generation) == ("disk", 1)
    with pytest.raises(UnreachableError):
        requests.bootstrap(Request(S4, PASSWORD, SERVER_TOKEN, enrol=True))
    with pytest.raises(UnreachableError):
        requests.certificates(agent(store.mint()))


def test_a_node_confirms_only_for_itself_and_only_what_exists(requests, store):
    store.bound["a1"] = Member(A1, tokens.digest(PASSWORD))
    assert refusal(requests.confirm, Request(A1, OTHER_PASSWORD, confirmation=Confirmation(1, 1))) == "unknown_node"
    assert refusal(requests.confirm, Request(A1, PASSWORD, confirmation=Confirmation(1, 2))) == "malformed"
    requests.confirm(Request(A1, PASSWORD, confirmation=Confirmation(1, 1)))
    assert store.confirmed == {"a1": Confirmation(1, 1)}


@pytest.mark.parametrize(("name", "vouched"), [("a1.nodes.example.com", False), ("a1.example.com", True)])
def test_a_wildcard_covers_one_label_and_spares_inventory_hosts(name, vouched):
    record = replace(paper_record(), settings=ClusterSettings(tls_sans=("*.example.com",)))
    admission.check_names(Peer(name, "192.0.2.21", AGENT), record, ServerList(), vouched=vouched)
    with pytest.raises(RefusedError, match="keel_tls_sans"):
        admission.check_names(Peer("a1.example.com", "192.0.2.21", AGENT), record, ServerList())


@pytest.mark.parametrize("asked", [{"kubelet"}, {"kubelet", "kube-proxy", "of-a-later-release", "admin"}])
def test_an_agent_of_another_release_gets_what_it_asks_for_and_may_have(requests, store, asked):
    request = replace(agent(store.mint()), signing_requests=dict.fromkeys(asked, CSRS["kubelet"]))
    assert set(requests.certificates(request).certificates) == asked & set(CSRS)
    assert refusal(requests.certificates, replace(request, signing_requests={"admin": CSRS["kubelet"]})) == "malformed"
