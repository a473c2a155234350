"""Ports, health checks and the way to a join server, whose answers are the product's own."""

import contextlib
import json
import re
from types import SimpleNamespace
from urllib.parse import urlsplit

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats, layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import catalog, units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import (
    KeelError,
    RefusedError,
    UnreachableError,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import protocol, rollout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.protocol import Refusal, Request
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.policy.rules import Question
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.web import UnverifiedError

from . import etcd, kube, tls
from .world import Killed

_OWNERS = {port: each.name for each in catalog.COMPONENTS for port in (*each.ports, *each.server_ports)}


def _answer(server, route, body, headers):
    if headers[protocol.MACHINE_HEADER] == server.machine.host.system.machine():
        raise RefusedError(protocol.OWN_NODE, "A join server does not serve its own node.")
    if route == protocol.CA:
        return server.requests.authorities().encode()
    if route == protocol.PACKAGE_DIGEST:
        return server.requests.package_digest().encode()
    if route == protocol.PACKAGE:
        return server.requests.package()
    if route == protocol.POD_RULES:
        server.requests.check_asker(question := formats.loads(Question, body, "The request"))
        for mirror in server.requests.feed.mirrors:
            mirror.turn()
        return formats.dumps(server.requests.feed.rules(question)).encode()
    handle = getattr(server.requests, route.rpartition("/")[2])
    if route in (protocol.TURN, protocol.OFFER, protocol.FILE):
        return handle(formats.loads(rollout.Question, body, "The request"))
    return formats.dumps(handle(formats.loads(Request, body, "The request")) if body else handle()).encode()


class FakeNetwork:
    def __init__(self, machine):
        self._machine, self.stand_ins = machine, set()
        self.statistics, self.ended, self.metrics = "", [], None
        self.has_lost_vip, self.is_routed = False, True

    def _at(self, ip):
        return self._machine if ip == layout.LOOPBACK else self._machine.world.at(ip) or self._holder(ip)

    def _holder(self, vip):
        """The first server within reach whose keepalived runs beside an API server has the virtual address."""
        for each in self._machine.world.machines.values():
            keepalived = self._machine.reaches(each, 0) and each.service(units.APISERVER) and each.service(units.VIP)
            if keepalived and f" {vip}/" in keepalived.files["keepalived.conf"]:
                return None if each.host.network.has_lost_vip else each
        return None

    def _service(self, ip, port):
        other = self._at(ip)
        return self._machine.reaches(other, port) and port in _OWNERS and other.service(_OWNERS[port])

    def is_open(self, ip, port, seconds=2):
        if port == 443:
            return bool(self._machine.service(units.PROXY)) and self._has_api()
        return not self.is_filtered(ip, port) and bool(
            self._service(ip, port) or port in self._at(ip).host.network.stand_ins
        )

    def is_filtered(self, ip, port, seconds=3):
        return not self._machine.reaches(self._at(ip), port)

    @contextlib.contextmanager
    def listening(self, ip, ports):
        self.stand_ins = set(ports)
        try:
            yield
        finally:
            self.stand_ins = set()

    def serve_metrics(self, ip):
        assert self.metrics is None, "The port is taken."
        self.metrics = SimpleNamespace(page=b"", close=lambda: setattr(self, "metrics", None))
        return self.metrics

    def status_of(self, url, name):
        """No fake pod serves HTTP."""
        return 0

    def is_ok(self, url):
        parts = urlsplit(url)
        if parts.port == layout.API_BALANCER_PORT:
            return self._has_api()
        service = self._service(parts.hostname, parts.port)
        if service and service.name == units.DATASTORE:
            return etcd.serves(service)
        return bool(kube.datastore_of(service) if service and service.name == units.APISERVER else service)

    def _has_api(self):
        return any(kube.server_for(self._machine, self._machine.file, leaf) for leaf in ("kube-proxy", "admin"))

    def complaint(self, url):
        return f"{url} did not answer"

    def greets(self, path):
        return bool(self._machine.service(units.CONTAINERD))

    def answers(self, ip):
        other = self._at(ip.removeprefix("pods of "))
        if other is None or ip == other.ip:
            return self._machine.reaches(other, 0)
        return bool(other.service(units.KUBELET)) and self._machine.host.pod_network.carries_to(other)

    def has_route(self, ip):
        return self.is_routed

    def resolves(self, server, name):
        return self.is_open(server, 443)

    def is_served_as(self, ip, port, name, authorities):
        service = self._service(ip, port)
        return bool(service) and json.loads(service.files["node.json"])["name"] == name

    def balancer_state(self):
        if not (balancer := self._machine.service(units.BALANCER)):
            return ""
        names = re.findall(
            rf"^  server (\S+) \S+:{layout.API_PORT}(?: check-ssl|$)", balancer.files["haproxy.cfg"], re.M
        )
        return "1\n" + "".join(f"2 api 1 {name} - 2\n" for name in names)

    def balancer_statistics(self):
        return self.statistics

    def end_connections(self, ip, port):
        self.ended.append((ip, port))
        return 1

    def balancer_digest(self):
        balancer = self._machine.service(units.BALANCER)
        return balancer.balancer_digest if balancer else ""

    def ask_join_server(self, url, route, authorities, body, headers):
        world, parts = self._machine.world, urlsplit(url)
        world.check_alive()
        server = self._service(parts.hostname, parts.port)
        if not server:
            raise UnreachableError(f"{parts.netloc} did not answer")
        if authorities is not None and not tls.verifies(server.machine.file("pki/join.crt"), authorities):
            raise UnverifiedError(f"{parts.netloc} is not trusted")
        try:
            with world.running(server.machine):
                return 200, _answer(server, route, body, headers)
        except Killed:
            raise UnreachableError(f"{parts.netloc} did not answer") from None
        except KeelError as error:
            code = error.code if isinstance(error, RefusedError) else protocol.UNAVAILABLE
            return 403, formats.dumps(Refusal(code, str(error))).encode()
