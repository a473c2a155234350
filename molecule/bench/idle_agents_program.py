"""Runs on an agent: sends what idle agents send, at the rates in /run/load.json. It fails if it cannot keep them."""

import http.client
import json
import socket
import ssl
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

PKI = "/etc/kubekeel/current/pki"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/simulated/leases"
THREADS_A_SERVER = 4
CONTEXT = ssl.create_default_context(cafile=f"{PKI}/server-ca.crt")
CONTEXT.load_cert_chain(f"{PKI}/kube-proxy.crt", f"{PKI}/kube-proxy.key")


def ask(connection: http.client.HTTPConnection, method: str, path: str, body: object = None) -> bytes:
    connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": "application/json"})
    response = connection.getresponse()
    data = response.read()
    assert response.status < http.HTTPStatus.MULTIPLE_CHOICES, data
    return data


def lease(server: str) -> Callable[[], None]:
    """As a kubelet: an update on a connection that stays open."""
    connection = http.client.HTTPSConnection(server, 6443, context=CONTEXT)
    held = json.loads(ask(connection, "POST", LEASES, {"metadata": {"generateName": "agent-"}, "spec": {}}))

    def renew() -> None:
        held["spec"] = {"renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
        held.update(json.loads(ask(connection, "PUT", f"{LEASES}/{held['metadata']['name']}", held)))

    return renew


def anew(server: str, port: int, path: str, *, resumes: bool) -> Callable[[], None]:
    sessions: list[ssl.SSLSession | None] = [None]

    def get() -> None:
        plain = socket.create_connection((server, port))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = http.client.HTTPConnection(server, port)
        with CONTEXT.wrap_socket(plain, server_hostname=server, session=sessions[0]) as connection.sock:
            secured = connection.sock
            ask(connection, "GET", path)
            sessions[0] = secured.session if resumes else None

    return get


KINDS: dict[str, Callable[[str], Callable[[], None]]] = {
    "lease": lease,
    "poll": lambda server: anew(server, 9345, "/v1/cluster", resumes=False),
    # HAProxy resumes its TLS session.
    "check": lambda server: anew(server, 6443, "/readyz", resumes=True),
}


def send(request: Callable[[], None], rate: float, seconds: float) -> None:
    began = time.monotonic()
    for number in range(int(rate * seconds)):
        time.sleep(max(began + number / rate - time.monotonic(), 0))
        request()
    assert time.monotonic() - began < 1.1 * seconds, "The rate was not kept."


job = json.loads(Path("/run/load.json").read_text())
servers = job["servers"] * THREADS_A_SERVER
with ThreadPoolExecutor(len(servers)) as pool:
    sent = [
        pool.submit(send, KINDS[kind](server), rate / len(servers), job["seconds"])
        for kind, rate in job["rates"].items()
        for server in servers
    ]
    for each in sent:
        each.result()
time.sleep(0 if sent else job["seconds"])
