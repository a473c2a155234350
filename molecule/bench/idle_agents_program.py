"""Runs on an agent, with the node package on its path: sends what the idle agents in /run/load.json would send.

The rates are the product's own. What only the other servers would bear is left out, since they share the cores.
The first request that fails, or falls behind, ends the program.
"""

import asyncio
import itertools
import json
import os
import resource
import socket
import ssl
import struct
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from kubekeel._core import formats, layout
from kubekeel._core.model import protocol
from kubekeel._core.model.state import Confirmation, Peer
from kubekeel._core.policy.rules import Question, Rules
from kubekeel._core.rules import pace
from kubekeel._host.remote import datagrams, kube, web
from kubekeel._host.remote.network import Network

# A kubelet renews its Lease, and writes a status that has not changed, this often.
LEASE_SECONDS, STATUS_SECONDS = 10, 300
# The agents open their connections over this time at least.
START_SECONDS = 12
LEASES = "/apis/coordination.k8s.io/v1/namespaces/simulated/leases"
SLICES = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
SERVICES = "/api/v1/namespaces/kube-system/services"
# No real agent waits for another's answer.
THREADS_A_SERVER, OPENING_AT_ONCE = 16, 4

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

job = json.loads(Path("/run/load.json").read_text())
agents, servers = job["agents"], job["servers"]
# These agents have chosen the measured server.
its_agents = range(servers.index(job["measured"]), len(agents), len(servers))
authorities = Path(layout.current("pki/server-ca.crt")).read_text()
as_proxy, as_admin, anonymous = (
    web.as_leaf(authorities, "kube-proxy"),
    web.trusting(authorities),
    web.trusting(authorities),
)
as_admin.load_cert_chain("/run/admin.pem")
# The watches go on from the last write that is known.
newest = {"revision": ""}
# These agents' questions have been held once. Until then the server works their rules out, and they are not idle.
idle: set[int] = set()


def start(work: Callable[..., object], *arguments: object) -> None:
    def run() -> None:
        try:
            work(*arguments)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=run, daemon=True).start()


def api(number: int, context: Any) -> Any:
    return kube.Kube(direct=(layout.url(servers[number % len(servers)], layout.API_PORT), context))


def each_agent(seconds: float, request: Callable[[int], object], *, only_its: bool = False) -> None:
    """Every agent makes the request once in that time. A thread keeps to one server."""
    threads = THREADS_A_SERVER * len(servers)

    def send(first: int) -> None:
        began = time.monotonic()
        for turn in itertools.count():
            for number in range(first, len(agents), threads):
                early = began + (turn + number / len(agents)) * seconds - time.monotonic()
                assert early > -5, (
                    f"The rate of {request.__name__} was not kept, after {time.monotonic() - began:.0f} s."
                )
                time.sleep(max(early, 0))
                request(number)

    for first in range(threads):
        if first in its_agents or not only_its:
            start(send, first)


def ask(number: int, route: str, request: object = None) -> bytes:
    url, body = (
        layout.url(servers[number % len(servers)], layout.JOIN_PORT),
        request and formats.dumps(request).encode(),
    )
    status, data = Network().ask_join_server(url, route, authorities, body, {})
    assert status == 200, (route, status, data)
    return bytes(data)


async def connect(number: int, port: int, context: ssl.SSLContext, name: str) -> Streams:
    return await asyncio.open_connection(servers[number % len(servers)], port, ssl=context, server_hostname=name)


async def exchange(streams: Streams, line: str, body: bytes = b"") -> str:
    """Returns the head of the answer. One thread has all the open requests, since thousands would stall each other."""
    streams[1].write(f"{line} HTTP/1.1\r\nHost: server\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
    head = (await streams[0].readuntil(b"\r\n\r\n")).decode().lower()
    assert head.startswith("http/1.1 200"), (line, head, await streams[0].read(500))
    return head


async def follow_rules(number: int, opening: asyncio.Semaphore) -> None:
    async def answer(body: bytes) -> bytes:
        head = await exchange(streams, f"POST {protocol.POD_RULES}", body)
        return await streams[0].readexactly(int(head.partition("content-length:")[2].split()[0]))

    question = Question(agents[number]["name"], job["password"], agents[number]["pods"])
    async with opening:
        streams = await connect(number, layout.JOIN_PORT, anonymous, layout.JOIN_SERVER_NAME)
        rules = formats.loads(Rules, await answer(formats.dumps(question).encode()), "The rules")
    assert all(each.ingress and each.egress for each in rules.pods.values()) and rules.groups, "No policy applies."
    repeated = formats.dumps(replace(question, digest=rules.digest, held=rules.held)).encode()
    while True:
        assert rules.digest.encode() in await answer(repeated), "The rules have changed."
        idle.add(number)
        await asyncio.sleep(0.02)


async def watch(number: int, opening: asyncio.Semaphore, path: str, **selectors: str) -> None:
    """The events are only drained, since two cores cannot parse them for all agents."""
    period = pace.watch(len(agents))
    # The agents' watches end at different times. 7 keeps that time apart from the one at which they began.
    seconds = 1 + period * (7 * number % len(agents)) // len(agents)
    while True:
        async with opening:
            streams = await connect(number, layout.API_PORT, as_proxy, layout.API_NAME)
            query = {"watch": 1, "resourceVersion": newest["revision"], "allowWatchBookmarks": "true", **selectors}
            await exchange(streams, f"GET {path}?{urlencode({**query, 'timeoutSeconds': seconds})}")
        tail = b""
        while not tail.endswith(b"0\r\n\r\n"):
            block = await streams[0].read(1 << 16)
            assert block and b'{"type":"ERROR"' not in block, block
            tail = (tail + block)[-5:]
        streams[1].close()
        if path == SLICES:
            await asyncio.to_thread(api(number, as_proxy).get, f"{SERVICES}?fieldSelector=metadata.name%3Dkube-dns")
        seconds = period


async def stay_connected(then: Callable[[], None]) -> None:
    opening, selector = asyncio.Semaphore(OPENING_AT_ONCE), "kubernetes.io/service-name in (kube-dns,coredns)"
    async with asyncio.TaskGroup() as tasks:
        for number in its_agents:
            async with opening:
                tasks.create_task(follow_rules(number, opening))
                tasks.create_task(watch(number, opening, kube.NODES))
                tasks.create_task(watch(number, opening, SLICES, labelSelector=selector))
            await asyncio.sleep(START_SECONDS / len(its_agents))
        while len(idle) < len(its_agents):
            await asyncio.sleep(0.5)
        then()


def as_kubelet(write: Callable[[Any, int], object]) -> Callable[[int], object]:
    """A kubelet's connection stays open."""
    local = threading.local()

    def written(number: int) -> object:
        if not hasattr(local, "api"):
            local.session = api(number, as_admin).session()
            local.api = local.session.__enter__()
        return write(local.api, number)

    return written


def leases() -> None:
    held: dict[int, Any] = {}

    def renew(client: Any, _number: int) -> None:
        own = threading.get_ident()
        lease = held.get(own) or client.send("POST", LEASES, {"metadata": {"generateName": "agent-"}, "spec": {}})
        lease["spec"] = {"renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
        held[own] = client.send("PUT", f"{LEASES}/{lease['metadata']['name']}", lease)

    each_agent(LEASE_SECONDS, as_kubelet(renew))
    Path("/run/load.ready").touch()


def ours() -> None:
    def report(client: Any, number: int) -> None:
        """The write is kubelet's, but it is what our watches of the Nodes are sent."""
        beat = {"type": "Ready", "lastHeartbeatTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}
        path, body = f"{kube.NODES}/{agents[number]['name']}/status", {"status": {"conditions": [beat]}}
        newest["revision"] = client.send("PATCH", path, body, "strategic-merge-patch+json")["metadata"][
            "resourceVersion"
        ]

    def confirm(number: int) -> None:
        node = Peer(agents[number]["name"], agents[number]["ip"], ("worker",))
        ask(number, protocol.CONFIRM, protocol.Request(node, job["password"], confirmation=confirmation))

    def probe_dns(_number: int) -> None:
        for pod in job["dns_pods"]:
            assert any(datagrams.resolves(pod, "kubernetes.default.svc.cluster.local") for _ in range(2)), pod

    def poll() -> None:
        each_agent(STATUS_SECONDS, as_kubelet(report))
        each_agent(pace.cluster_poll(len(agents)), lambda number: ask(number, protocol.CLUSTER), only_its=True)
        each_agent(pace.package_poll(len(agents)), lambda number: ask(number, protocol.PACKAGE_DIGEST), only_its=True)
        each_agent(pace.RENDER_SECONDS, confirm)
        each_agent(pace.dns_probe(len(agents)), probe_dns)
        Path("/run/load.ready").touch()

    confirmation = formats.loads(Confirmation, job["confirmation"], "The confirmation")
    report(api(0, as_admin), 0)
    asyncio.run(stay_connected(poll))


def bare_connect() -> None:
    """Prints the ms for the connection that ends a check. The kernel does both hosts' part of it in this thread."""

    def timed(*to: tuple[str, int]) -> float:
        began, count = time.thread_time(), 3000
        for _ in range(count):
            with socket.socket() as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                for address in to:
                    connection.connect(address)
        return 1000 * (time.thread_time() - began) / count

    print(timed((job["measured"], layout.API_PORT)) - timed())
    sys.exit()


resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
{"leases": leases, "ours": ours, "bare-connect": bare_connect}[sys.argv[1]]()
threading.Event().wait()
