"""Runs on a lab host, and prints one measurement of the pod network as JSON. The arguments name it."""

import contextlib
import ctypes
import glob
import http.client
import json
import socket
import ssl
import struct
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

PKI = "/etc/kubekeel/current/pki"
PORT = 7000
_local = threading.local()


def api(method: str, path: str, body: object = None) -> None:
    if not hasattr(_local, "connection"):
        context = ssl.create_default_context(cafile=f"{PKI}/server-ca.crt")
        context.load_cert_chain(f"{PKI}/admin.crt", f"{PKI}/admin.key")
        _local.connection = http.client.HTTPSConnection("127.0.0.1", 6443, context=context, timeout=60)
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    _local.connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": kind})
    response = _local.connection.getresponse()
    answer = response.read()
    assert response.status < 300, answer


def enter(ip: str) -> None:
    """Moves this thread into the network of the pod with that address, if there is one."""
    for path in glob.glob("/var/lib/cni/results/kubekeel-*"):
        with open(path) as stream:
            result = json.load(stream)["result"]
        if result["ips"][0]["address"].startswith(f"{ip}/"):
            with open(result["interfaces"][-1]["sandbox"]) as handle:
                assert ctypes.CDLL(None).setns(handle.fileno(), 0) == 0


def fill(count: int, spaces: int) -> int:
    """No scheduler takes these pods, so they stay as their status says."""

    def create(number: int) -> None:
        labels = {"app": f"app-{number // spaces % 10}", "tier": f"tier-{number % 3}", "id": str(number)}
        container = {"name": "main", "image": "none", "ports": [{"name": "http", "containerPort": 8080}]}
        path, spec = (
            f"/api/v1/namespaces/space-{number % spaces}/pods",
            {"schedulerName": "none", "containers": [container]},
        )
        api("POST", path, {"metadata": {"name": f"pod-{number}", "labels": labels}, "spec": spec})
        ip = f"10.42.{100 + number // 110}.{2 + number % 110}"
        api(
            "PATCH",
            f"{path}/pod-{number}/status",
            {"status": {"phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}]}},
        )

    with ThreadPoolExecutor(8) as pool:
        return len(list(pool.map(create, range(count))))


def effects(source: str, target: str, space: str, count: int) -> list[float]:
    """Opens and closes a port by turns. Returns the seconds from the start of each write to the packets' change."""

    def connect() -> socket.socket:
        enter(source)
        return socket.socket(socket.AF_INET, socket.SOCK_DGRAM)

    with ThreadPoolExecutor(1) as thread:
        channel = thread.submit(connect).result()
    channel.connect((target, 80))
    found = []
    for number in range(count):
        is_open, silent_since, began = number % 2 == 0, None, time.monotonic()
        peers = [
            {
                "namespaceSelector": {},
                "podSelector": {"matchExpressions": [{"key": f"no-{number}", "operator": "DoesNotExist"}]},
            }
        ]
        rule = {"from": peers, "ports": [{"protocol": "UDP", "port": 80 if is_open else 81}]}
        api(
            "PATCH",
            f"/apis/networking.k8s.io/v1/namespaces/{space}/networkpolicies/turn",
            {"spec": {"ingress": [rule]}},
        )
        while (now := time.monotonic()) < began + 30:
            channel.send(word := str(now).encode())
            channel.settimeout(0.02)
            with contextlib.suppress(TimeoutError):
                while channel.recv(64) != word:
                    silent_since = None
                silent_since = None
                if is_open:
                    break
                time.sleep(0.005)
                continue
            silent_since = silent_since or now
            # A late answer on a busy host is not yet a closed port.
            if not is_open and now - silent_since > 0.3:
                break
        found.append((silent_since if silent_since and not is_open else time.monotonic()) - began)
    return found


def sink(ip: str) -> None:
    enter(ip)
    buffer = bytearray(1 << 20)
    with socket.create_server((ip, PORT), backlog=4096) as listening:
        while True:
            with listening.accept()[0] as connection, contextlib.suppress(OSError):
                while connection.recv_into(buffer):
                    pass


def connections(source: str, target: str, seconds: float) -> float:
    """Returns the seconds for each. A reset ends each one, so that no port has to wait."""
    enter(source)
    count, began = 0, time.monotonic()
    while time.monotonic() < began + seconds:
        with socket.create_connection((target, PORT), 5) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        count += 1
    return (time.monotonic() - began) / count


def gigabyte(source: str, target: str, seconds: float) -> float:
    """Returns the seconds that a gigabyte takes on one connection."""
    enter(source)
    block, sent, began = bytes(1 << 20), 0, time.monotonic()
    with socket.create_connection((target, PORT), 20) as connection:
        while time.monotonic() < began + seconds:
            connection.sendall(block)
            sent += len(block)
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)
    return (time.monotonic() - began) / sent * 1e9


def start(name: str, node: str, ip: str) -> float:
    """Returns the seconds from the start of a pod's creation to its first connection, which is to its node."""
    container = {"name": "main", "image": "lab.local/busybox:1", "command": ["nc", ip, str(PORT + 1)]}
    spec = {"nodeName": node, "restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [container]}
    api("GET", "/version")
    with socket.create_server((ip, PORT + 1)) as listening:
        listening.settimeout(60)
        began = time.monotonic()
        api("POST", "/api/v1/namespaces/default/pods", {"metadata": {"name": name}, "spec": spec})
        listening.accept()[0].close()
        return time.monotonic() - began


if __name__ == "__main__":
    jobs: list[Callable[..., Any]] = [fill, effects, sink, connections, gigabyte, start]
    print(json.dumps({each.__name__: each for each in jobs}[sys.argv[1]](*json.loads(sys.argv[2]))))
