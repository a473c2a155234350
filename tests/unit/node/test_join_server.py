"""The join server over TLS on loopback, with a stand-in for its decisions."""

import asyncio
import contextlib
import dataclasses
import hashlib
import http.client
import json
import socket
import ssl
import threading
import time
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import RefusedError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.protocol import Answer, Request
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import leaves, node_certificates
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.policy.rules import Question, Rules, Touched
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import web
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.join_client import JoinClient, WrongPinError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.network import Network
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import (
    join_server,
    listener,
    readiness,
    waiting_nodes,
)
from builders import A1, DIRECTORY, NOW, PASSWORD, S1, SERVER_TOKEN, real_record

PATIENCE = 10
PACKAGE = bytes(range(256)) * 8000


class Feed:
    mirrors, digest, asked = (), "first", 0

    def rules(self, question):
        self.asked += 1
        return Rules(self.digest)


class JoinRequests:
    def __init__(self):
        self.tokens, self.feed, self.api = [], Feed(), http.HTTPStatus.OK

    def check_asker(self, question):
        if question.password != PASSWORD:
            raise RefusedError("unknown_node", "The cluster has no such member.")

    def authorities(self):
        return real_record().server_bundle()

    def cluster(self):
        return Answer("datastore", real_record().public(), DIRECTORY)

    def package_digest(self):
        return hashlib.sha256(PACKAGE).hexdigest()

    def package(self):
        return PACKAGE

    def bootstrap(self, request):
        self.tokens.append(request.token)
        if request.token != SERVER_TOKEN:
            raise RefusedError("wrong_token", "The token is wrong.")
        return self.cluster()

    def certificates(self, request):
        raise UnreachableError("no quorum")

    confirm = member = reach = expect = hold = release = leave = turn = offer = file = certificates


class Server:
    def __init__(self, port, requests, connections, context):
        self.port, self.requests, self.connections, self.context = port, requests, connections, context

    def connect(self, *, tls=True):
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        if tls:
            context = web.trusting(real_record().server_bundle())
            connection = context.wrap_socket(connection, server_hostname="join.kubekeel.invalid")
        return self.connections.enter_context(connection)

    def send(self, data):
        with self.connect() as connection:
            connection.sendall(data)
            response = http.client.HTTPResponse(connection)
            response.begin()
            return response.status, response.read()


@pytest.fixture
def server(tmp_path):
    record, requests = real_record(), JoinRequests()
    issued = node_certificates.issue(leaves.of(S1, record.settings), record, NOW)
    (tmp_path / "pem").write_text(issued["pki/join.crt"] + issued["pki/join.key"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pem")
    done = threading.Event()

    async def serve(listening):
        serving = join_server.JoinServer(requests, lambda: context, Host().system.machine(), lambda: requests.api)
        serving.waiting.start(Host().clock)
        task = asyncio.create_task(serving.serve(listening))
        await asyncio.to_thread(done.wait)
        task.cancel()

    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=asyncio.run, args=(serve(listening),), daemon=True)
        thread.start()
        with contextlib.ExitStack() as connections:
            yield Server(listening.getsockname()[1], requests, connections, context)
        done.set()
        thread.join(PATIENCE)


def post(body, route="/v1/bootstrap", headers=None):
    headers = f"Content-Length: {len(body)}" if headers is None else headers
    return f"POST {route} HTTP/1.1\r\nHost: x\r\n{headers}\r\n\r\n{body}".encode()


def join(token=SERVER_TOKEN, route="/v1/bootstrap"):
    return post(formats.dumps(Request(A1, PASSWORD, token)), route)


def is_dropped(connection):
    try:
        return connection.recv(1) == b""
    except (ConnectionError, ssl.SSLError):
        return True


def test_the_package_comes_whole_and_only_with_its_digest(server):
    host = Host(system=SimpleNamespace(machine=lambda: "another"))
    client = JoinClient(host, [f"https://127.0.0.1:{server.port}"], real_record().server_bundle())
    assert client.package(client.package_digest()) == PACKAGE
    with pytest.raises(UnreachableError, match="has another SHA-256"):
        client.package("0" * 64)


def test_a_client_that_leaves_during_a_download_leaves_no_traceback(server, caplog):
    with server.connect() as connection:
        connection.sendall(b"GET /v1/package HTTP/1.1\r\nHost: x\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 200"
    assert server.send(b"GET /v1/package HTTP/1.1\r\nHost: x\r\n\r\n") == (200, PACKAGE)
    assert "Traceback" not in caplog.text


CHUNKED = "Transfer-Encoding: chunked"
BAD = {
    "not HTTP": (b"\x00\xff hello\r\n\r\n", 400),
    "unknown route": (b"GET /v1/../token HTTP/1.1\r\nHost: x\r\n\r\n", 404),
    "wrong method": (b"GET /v1/bootstrap HTTP/1.1\r\nHost: x\r\n\r\n", 405),
    "empty": (post(""), 400),
    "not JSON": (post("{"), 400),
    "deep JSON": (post("[" * 50000), 400),
    "wrong type": (post('{"format": 1, "node": 1, "password": ""}'), 400),
    "newer format": (post('{"format": 2}'), 400),
    "negative length": (post("", headers="Content-Length: -1"), 400),
    "bad chunk": (post("zz\r\n", headers=CHUNKED), 400),
    "long header": (post("", headers=f"X: {'x' * 9000}"), 400),
    "announced too large": (post("", headers="Content-Length: 65537"), 413),
    "streamed too large": (post(f"10001\r\n{'x' * 65537}\r\n0\r\n\r\n", headers=CHUNKED), 413),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_request_gets_a_4xx_and_leaves_no_traceback(server, caplog, case):
    data, status = BAD[case]
    assert server.send(data)[0] == status
    assert server.requests.tokens == []
    assert server.send(join())[0] == 200
    assert "Traceback" not in caplog.text


def test_without_the_datastore_it_says_so(server):
    status, body = server.send(join(route="/v1/certificates"))
    assert (status, json.loads(body)["code"]) == (503, "unavailable")


def test_failed_attempts_are_throttled_for_a_while_and_never_logged(server, monkeypatch, caplog):
    monkeypatch.setattr(listener, "MAX_FAILURES", 3)
    assert [server.send(join("a-wrong-token"))[0] for _ in range(5)] == [403, 403, 403, 429, 429]
    assert len(server.requests.tokens) == 3
    assert "a-wrong-token" not in caplog.text
    monkeypatch.setattr(listener, "FAILURE_SECONDS", 0)
    assert server.send(join())[0] == 200


def test_one_address_does_not_bar_another():
    failures = listener.Failures()
    for _ in range(20):
        failures.add("192.0.2.1")
    assert (failures.is_barred("192.0.2.1"), failures.is_barred("192.0.2.2")) == (True, False)


@pytest.mark.parametrize("limit", ["MAX_CONNECTIONS", "MAX_PER_ADDRESS"])
@pytest.mark.parametrize("tls", [False, True])
def test_idle_connections_make_room_for_a_real_request(server, monkeypatch, limit, tls):
    monkeypatch.setattr(listener, limit, 4)
    monkeypatch.setattr(listener, "READ_SECONDS", 3600)
    idle = [server.connect(tls=tls) for _ in range(20)]
    assert server.send(join())[0] == 200
    assert all(is_dropped(connection) for connection in idle[:17])


@pytest.mark.parametrize("sent", [None, b"POST /v1/boot", join()[:-10]], ids=["handshake", "headers", "body"])
def test_a_slow_client_is_dropped(server, monkeypatch, sent):
    monkeypatch.setattr(listener, "READ_SECONDS", 0.5)
    connection = server.connect(tls=sent is not None)
    connection.sendall(sent or b"\x16")
    assert is_dropped(connection)


def another_machine():
    return Host(system=SimpleNamespace(machine=lambda: "another"))


def ask(server, pin, host=None):
    client = JoinClient(host or another_machine(), [f"https://127.0.0.1:{server.port}"], pin=pin)
    return client.ask("/v1/bootstrap", Request(A1, PASSWORD, SERVER_TOKEN))[1]


def test_it_refuses_its_own_machine(server):
    with pytest.raises(UnreachableError, match="does not serve its own node"):
        ask(server, real_record().pin, Host())


def test_the_token_goes_only_to_a_server_that_proves_the_pinned_ca(server, monkeypatch):
    other = real_record().signer("client")
    with pytest.raises(WrongPinError, match="has no CA with the pin"):
        ask(server, other.id)
    with monkeypatch.context() as patched, pytest.raises(WrongPinError, match="cannot prove"):
        patched.setattr(server.requests, "authorities", lambda: other.public)
        ask(server, other.id)
    assert server.requests.tokens == []
    assert ask(server, real_record().pin).directory == DIRECTORY


def test_a_server_whose_certificate_has_run_out_is_passed_over_and_not_taken_for_a_stranger(server, tmp_path):
    record = real_record()
    issued = node_certificates.issue(leaves.of(S1, record.settings), record, NOW - 2 * record.settings.cert_lifetime)
    (tmp_path / "pem").write_text(issued["pki/join.crt"] + issued["pki/join.key"])
    server.context.load_cert_chain(tmp_path / "pem")
    client = JoinClient(another_machine(), [f"https://127.0.0.1:{server.port}"], authorities=record.server_bundle())
    with pytest.raises(UnreachableError, match="certificate has expired"):
        client.ask("/v1/cluster")


def test_one_ipv6_host_does_not_bar_its_neighbours():
    failures = listener.Failures()
    for _ in range(100):
        failures.add("2001:db8::1")
    assert (failures.is_barred("2001:db8::1"), failures.is_barred("2001:db8::2")) == (True, False)


def test_a_new_address_for_each_attempt_does_not_get_round_the_limit():
    failures = listener.Failures()
    failures.note_success("2001:db8::ffff")
    for number in range(1, 21):
        assert not failures.is_barred(f"2001:db8::{number}")
        failures.add(f"2001:db8::{number}")
    barred = [failures.is_barred(ip) for ip in ("2001:db8::99", "2001:db8::ffff", "2001:db8:0:1::1")]
    assert barred == [True, False, False]


def test_ipv4_clients_of_a_socket_of_both_families_share_no_network():
    failures = listener.Failures()
    for number in range(1, 100):
        failures.add(f"::ffff:192.0.2.{number}")
    assert not failures.is_barred("::ffff:192.0.2.200")


def waiting(server, name):
    """Returns a connection whose question about unchanged rules the server has taken."""
    connection, feed, deadline = server.connect(), server.requests.feed, time.monotonic() + PATIENCE
    before = feed.asked
    connection.sendall(post(formats.dumps(Question(name, PASSWORD, digest=feed.digest)), "/v1/pod-rules"))
    while feed.asked == before:
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return connection


def digest_from(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return formats.loads(Rules, response.read(), "The answer").digest


def test_waiting_nodes_take_no_room_from_others_and_are_all_told_of_a_change(server, monkeypatch):
    monkeypatch.setattr(listener, "MAX_CONNECTIONS", 2)
    connections = [waiting(server, f"node-{number}") for number in range(5)]
    assert server.send(join())[0] == 200
    server.requests.feed.digest = "second"
    server.requests.feed.on_change(None)
    assert set(map(digest_from, connections)) == {"second"}


def test_a_change_wakes_only_the_nodes_that_it_concerns():
    async def at_once(work):
        return work()

    async def story(feed):
        nodes = waiting_nodes.WaitingNodes(feed)
        nodes.start(Host().clock)
        questions = (Question(name, PASSWORD, digest="first") for name in ("a1", "a2"))
        first, second = (asyncio.create_task(nodes.answer(each, at_once, is_checked=True)) for each in questions)
        await asyncio.sleep(0)
        feed.digest = "second"
        feed.on_change(Touched(frozenset({"a1"})))
        return (await first).rules.digest, second.done(), feed.asked

    assert asyncio.run(story(Feed())) == ("second", False, 3)


def test_a_nodes_next_question_ends_its_last(server):
    first, _ = waiting(server, "a1"), waiting(server, "a1")
    assert digest_from(first) == "first"


def test_a_removed_node_that_keeps_asking_for_rules_does_not_bar_its_address(server):
    question = post(formats.dumps(Question("a1", "another password")), "/v1/pod-rules")
    assert {server.send(question)[0] for _ in range(listener.MAX_FAILURES + 1)} == {403}
    assert server.send(join())[0] == 200


def test_one_node_cannot_keep_every_worker_busy(server):
    entered, done = threading.Semaphore(0), threading.Event()
    server.requests.feed.rules = lambda _question: entered.release() or (done.wait(PATIENCE) and Rules())
    question = post(formats.dumps(Question("a1", PASSWORD, digest="old")), "/v1/pod-rules")
    for _ in range(4):
        server.connect().sendall(question)
        assert entered.acquire(timeout=PATIENCE)
    assert server.send(question)[0] == 429
    done.set()


def ask_for_rules(server, network, monkeypatch, *questions):
    """Returns how many connections the node has made for its questions."""
    made, connect = [], web.Connection._connect
    monkeypatch.setattr(web.Connection, "_connect", lambda *arguments: made.append(connect(*arguments)))
    url, authorities = f"https://127.0.0.1:{server.port}", real_record().server_bundle()
    for each in questions:
        network.ask_join_server(url, "/v1/pod-rules", authorities, formats.dumps(each).encode(), {})
    return len(made)


@pytest.mark.parametrize(
    ("question", "connections"),
    [(Question("a1", PASSWORD), 1), (Question("a1", PASSWORD, new_pod="uid"), 3), (Question("a1", "wrong"), 3)],
    ids=["member", "new pod", "stranger"],
)
def test_only_a_member_that_follows_its_rules_keeps_its_connection(server, monkeypatch, question, connections):
    assert ask_for_rules(server, Network(), monkeypatch, *[question] * 3) == connections


def test_a_member_keeps_one_connection_and_is_checked_on_it_each_time(server):
    first, second = server.connect(), server.connect()
    for connection in (first, second):
        connection.sendall(post(formats.dumps(Question("a1", PASSWORD)), "/v1/pod-rules"))
        assert digest_from(connection) == "first"
    assert is_dropped(first)
    second.sendall(post(formats.dumps(Question("a1", "wrong")), "/v1/pod-rules"))
    assert second.recv(12) == b"HTTP/1.1 403"


def test_a_poll_gets_a_change_at_once(server, monkeypatch):
    def rollout():
        return json.loads(server.send(b"GET /v1/cluster HTTP/1.1\r\nHost: x\r\n\r\n")[1])["rollout"]

    assert rollout() == ""
    answer = dataclasses.replace(server.requests.cluster(), rollout="new")
    monkeypatch.setattr(server.requests, "cluster", lambda: answer)
    assert rollout() == "new"


def test_readiness_alone_is_told_in_plain_http(server, monkeypatch):
    monkeypatch.setattr(readiness, "_GATHER_SECONDS", 0.001)
    connection = server.connect(tls=False)
    for server.requests.api in (http.HTTPStatus.OK, http.HTTPStatus.FAILED_DEPENDENCY):
        connection.sendall(b"GET /readyz HTTP/1.1\r\nhost: s1\r\n\r\n")
        assert connection.recv(99).startswith(b"HTTP/1.1 %d " % server.requests.api)
    connection.sendall(b"GET /v1/cluster HTTP/1.1\r\nhost: s1\r\n\r\n")
    assert is_dropped(connection)


@pytest.fixture
def idle_node(server, monkeypatch):
    """Returns a function with which a node asks about rules that it has, and the list of the membership's checks."""
    monkeypatch.setattr(waiting_nodes, "_HOLD_SECONDS", 0)
    monkeypatch.setattr(join_server, "_CHECKED_SECONDS", 3600)
    checks, check = [], server.requests.check_asker
    server.requests.check_asker = lambda question: checks.append(1) or check(question)

    def ask(password=PASSWORD):
        return server.send(post(formats.dumps(Question("a1", password, digest="first")), "/v1/pod-rules"))

    return ask, checks


def test_an_idle_nodes_rules_are_worked_out_once_and_its_membership_read_every_fifth_time(server, idle_node):
    ask, checks = idle_node
    assert {ask()[0] for _ in range(6)} == {200}
    assert (server.requests.feed.asked, len(checks)) == (1, 2)
    assert ask("another password")[0] == 403


def test_each_question_is_checked_unless_the_datastore_has_just_answered(idle_node, monkeypatch):
    ask, checks = idle_node
    monkeypatch.setattr(join_server, "_CHECKED_SECONDS", -1)
    assert ({ask()[0] for _ in range(3)}, len(checks)) == ({200}, 3)


def test_a_change_elsewhere_costs_an_idle_node_no_new_rules(server, idle_node):
    ask, feed = idle_node[0], server.requests.feed
    ask()
    feed.on_change(Touched(frozenset({"a2"})))
    assert (ask()[0], feed.asked) == (200, 1)


def test_a_change_while_the_rules_are_worked_out_is_not_missed(server, idle_node):
    ask, feed, rules = idle_node[0], server.requests.feed, server.requests.feed.rules

    def overtaken(question):
        found, feed.digest, feed.rules = rules(question), "second", rules
        feed.on_change(Touched(groups=frozenset({"any"})))
        return found

    feed.rules = overtaken
    assert [b"second" in ask()[1] for _ in range(2)] == [False, True]


@pytest.mark.parametrize("touched", [None, Touched(frozenset({"a1"}))])
@pytest.mark.parametrize("is_removed", [False, True])
def test_only_a_member_gets_new_rules(server, idle_node, is_removed, touched):
    ask, feed = idle_node[0], server.requests.feed
    ask()
    if is_removed:
        server.requests.check_asker = lambda question: JoinRequests().check_asker(Question("a1", ""))
    feed.digest = "second"
    feed.on_change(touched)
    status, data = ask()
    assert (status, b"second" in data) == ((403, False) if is_removed else (200, True))


@pytest.mark.parametrize(("error", "said_at"), [(UnreachableError("no API server"), [60]), (ValueError("a bug"), [0])])
def test_an_api_server_that_is_still_starting_is_no_warning(caplog, error, said_at):
    """Each failure takes 30 s, and the fifth turn ends the story."""
    clock, seen = SimpleNamespace(now=-30, monotonic=lambda: max(clock.now, 0), sleep=lambda _: None), []

    def turn():
        clock.now += 30
        if clock.now > 90:
            raise SystemExit
        raise error

    def wake(_touched):
        seen.extend(clock.now for _ in caplog.records)
        caplog.clear()

    with pytest.raises(SystemExit):
        waiting_nodes._follow(clock, SimpleNamespace(turn=turn), wake)
    assert seen == said_at
