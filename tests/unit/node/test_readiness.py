"""What a join server tells the agents' load balancers about its API server."""

import asyncio
import http.server
import socket
import threading
from http import HTTPStatus

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import protocol
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import readiness

QUESTION = b"GET /readyz HTTP/1.1\r\nhost: s1\r\n\r\n"


def answers(check, count, question=QUESTION):
    """Returns the first words that each of so many connections from one address gets, or nothing if it is closed."""

    async def ask():
        telling, loop = readiness.Readiness(check), asyncio.get_running_loop()
        pairs = [socket.socketpair() for _ in range(count)]
        for ours, theirs in pairs:
            ours.setblocking(False)
            ours.sendall(question)
            telling.take(theirs, "192.0.2.9")
        serving, found = asyncio.create_task(telling.serve()), []
        for ours, _ in pairs:
            try:
                found.append(await asyncio.wait_for(loop.sock_recv(ours, 12), 10))
            except ConnectionResetError:
                found.append(b"")
        serving.cancel()
        for ours, _ in pairs:
            ours.close()
        return found

    return asyncio.run(ask())


@pytest.fixture(autouse=True)
def _no_gathering(monkeypatch):
    monkeypatch.setattr(readiness, "_GATHER_SECONDS", 0.001)


def test_one_check_answers_all_who_wait_up_to_the_limit():
    checks, most = [], readiness.MAX_PER_ADDRESS
    assert answers(lambda: checks.append(1) or HTTPStatus.OK, most + 1) == [b"HTTP/1.1 200"] * most + [b""]
    assert len(checks) == 1


def test_who_gets_no_verdict_is_sent_away_to_ask_for_itself():
    assert answers(lambda: None, 2) == [b"", b""]


@pytest.mark.parametrize("question", [b"", QUESTION[:-2], QUESTION * 99], ids=["idle", "unfinished", "flood"])
def test_a_connection_without_one_whole_question_is_closed(monkeypatch, question):
    monkeypatch.setattr(readiness, "IDLE_SECONDS", 10 if question else 0)
    assert answers(lambda: HTTPStatus.OK, 1, question) == [b""]


@pytest.mark.parametrize(
    ("status", "verdict"), [(200, 200), (500, protocol.NOT_READY), (429, protocol.NOT_READY), (401, None), (403, None)]
)
def test_the_verdict_is_the_api_servers_own(status, verdict):
    class Api(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(status if self.path == "/readyz" else 404)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Api) as api:
        check = readiness.ApiCheck(lambda: f"http://127.0.0.1:{api.server_port}")
        threading.Thread(target=api.handle_request, daemon=True).start()
        assert check() == verdict


def test_a_closed_port_is_told_apart():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert readiness.ApiCheck(lambda: f"http://127.0.0.1:{unused.getsockname()[1]}")() == protocol.PORT_CLOSED
