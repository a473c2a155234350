"""Runs in the lab's network: agents that speak the join protocol, and start nothing. Job and outcome are JSON.

With a `notice` in the job, each also makes the first requests of its kubelet and its sync service.
"""

import base64
import http.client
import ipaddress
import json
import secrets
import socket
import ssl
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PORT, SERVER_NAME = 9345, "join.kubekeel.invalid"
API_PORT, NODES = 6443, "/api/v1/nodes"
# The real client's patience.
GET_SECONDS, POST_SECONDS = 8, 20
ISSUERS = {"kubelet": "client", "kubelet-serving": "server", "kube-proxy": "client"}
# Only stated in requests: nothing connects to these addresses.
CLAIMED = ipaddress.ip_network("198.18.0.0/15")


class Server:
    def __init__(self, address: str, authority: str) -> None:
        self._address, self._authority = address, authority
        self._context = ssl.create_default_context(cadata=authority)

    def ask_api(self, credentials: str, *requests: tuple[str, str, object]) -> None:
        context = ssl.create_default_context(cadata=self._authority)
        with tempfile.NamedTemporaryFile("w", buffering=1) as pem:
            pem.write(credentials)
            context.load_cert_chain(pem.name)
        connection = http.client.HTTPSConnection(self._address, API_PORT, timeout=POST_SECONDS, context=context)
        try:
            for method, path, body in requests:
                kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
                connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": kind})
                response = connection.getresponse()
                data = response.read()
                if response.status >= http.HTTPStatus.MULTIPLE_CHOICES:
                    raise ValueError(f"{path} answered {response.status} {data[:300]!r}")
        finally:
            connection.close()

    def ask(self, route: str, body: dict[str, Any] | None = None) -> bytes:
        """Each request has its own connection and handshake, and none is retried."""
        connection = http.client.HTTPConnection(self._address, PORT)
        try:
            plain = socket.create_connection((self._address, PORT), POST_SECONDS if body else GET_SECONDS)
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sock = self._context.wrap_socket(plain, server_hostname=SERVER_NAME)
            connection.request("POST" if body else "GET", route, json.dumps(body).encode() if body else None)
            response = connection.getresponse()
            data = response.read()
        finally:
            connection.close()
        if response.status != http.HTTPStatus.OK:
            raise ValueError(f"{route} answered {response.status} {data[:300]!r}")
        return data


def signing_request(key: ec.EllipticCurvePrivateKey) -> str:
    request = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([])).sign(key, hashes.SHA256())
    return request.public_bytes(serialization.Encoding.PEM).decode()


class Agent:
    def __init__(self, name: str, ip: str, is_ephemeral: bool) -> None:
        self.name, self._ip, self.error, self.seconds = name, ip, "", 0.0
        node = {"name": name, "ip": ip, "roles": ["worker"]}
        self._mark = {"is_ephemeral": is_ephemeral}
        self._identity = {"format": 1, "node": node, "password": secrets.token_hex(24)}
        self._keys = {leaf: ec.generate_private_key(ec.SECP256R1()) for leaf in ISSUERS}
        self._requests = {leaf: signing_request(key) for leaf, key in self._keys.items()}
        self._certificates: dict[str, str] = {}

    def _credentials(self, leaf: str) -> str:
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return self._certificates[leaf] + self._keys[leaf].private_bytes(*form).decode()

    def _register(self, server: Server, notice: str) -> None:
        status = {
            "addresses": [{"type": "InternalIP", "address": self._ip}],
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        spec = {"taints": [{"key": "simulated", "effect": "NoSchedule"}]}
        node = {"metadata": {"name": self.name, "labels": {"simulated": ""}}, "spec": spec, "status": status}
        server.ask_api(self._credentials("kubelet"), ("POST", NODES, node))
        server.ask_api(self._credentials("kube-proxy"), ("GET", f"{NODES}?limit=250", None))
        own = json.dumps({**json.loads(notice), "key": base64.b64encode(secrets.token_bytes(32)).decode()})
        patch = {"metadata": {"annotations": {"kubekeel.cluster/tunnel": own}}}
        server.ask_api(self._credentials("kubelet"), ("PATCH", f"{NODES}/{self.name}", patch))
        server.ask("/v1/pod-rules", {"format": 1, "node": self.name, "password": self._identity["password"]})
        server.ask("/v1/package.sha256")

    def join(self, server: Server, token: str, notice: str) -> None:
        began = time.monotonic()
        try:
            server.ask("/v1/ca")
            server.ask("/v1/cluster")
            order = {**self._identity, "token": token, "signing_requests": self._requests, "takes_marks": True}
            unconfirmed = {"epoch": 0, "generation": 0, **self._mark}
            answer = json.loads(server.ask("/v1/certificates", {**order, "confirmation": unconfirmed}))
            self._certificates = answer["certificates"]
            version = {key: answer["trust"][key] for key in ("epoch", "generation")}
            server.ask("/v1/confirm", {**self._identity, "confirmation": {**version, **self._mark}})
            if notice:
                self._register(server, notice)
        except (OSError, ValueError, http.client.HTTPException) as error:
            self.error = f"{self.name}: {error!r}"
        self.seconds = time.monotonic() - began

    def verify(self, authorities: dict[str, x509.Certificate]) -> None:
        for leaf, issuer in ISSUERS.items():
            try:
                certificate = x509.load_pem_x509_certificate(self._certificates[leaf].encode())
                certificate.verify_directly_issued_by(authorities[issuer])
                if certificate.public_key() != self._keys[leaf].public_key():
                    raise ValueError("it is for another key")
            except (KeyError, ValueError, InvalidSignature) as error:
                self.error = self.error or f"{self.name}: its certificate {leaf} is wrong: {error!r}"


def main() -> None:
    job = json.load(sys.stdin)
    server = Server(job["address"], job["authorities"]["server"])
    addresses = job.get("addresses") or map(str, CLAIMED.hosts())
    agents = [Agent(name, ip, job.get("ephemeral", False)) for name, ip in zip(job["names"], addresses, strict=False)]
    began = time.monotonic()
    with ThreadPoolExecutor(job["at_once"]) as pool:
        joins = []
        for number, agent in enumerate(agents):
            time.sleep(max(began + number * job.get("apart", 0) - time.monotonic(), 0))
            joins.append(pool.submit(agent.join, server, job["token"], job.get("notice", "")))
        for each in joins:
            each.result()
    seconds = time.monotonic() - began
    authorities = {name: x509.load_pem_x509_certificate(pem.encode()) for name, pem in job["authorities"].items()}
    for agent in agents:
        agent.verify(authorities)
    errors = [agent.error for agent in agents if agent.error]
    json.dump({"seconds": seconds, "slowest": max(agent.seconds for agent in agents), "errors": errors}, sys.stdout)


if __name__ == "__main__":
    main()
