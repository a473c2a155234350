"""Runs in the lab's network: agents that speak the join protocol, and start nothing. Job and outcome are JSON."""

import http.client
import ipaddress
import json
import secrets
import socket
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PORT, SERVER_NAME = 9345, "join.kubekeel.invalid"
# The real client's patience.
GET_SECONDS, POST_SECONDS = 8, 20
ISSUERS = {"kubelet": "client", "kubelet-serving": "server", "kube-proxy": "client"}
# Only stated in requests: nothing connects to these addresses.
CLAIMED = ipaddress.ip_network("198.18.0.0/15")


class Server:
    def __init__(self, address: str, authority: str) -> None:
        self._address, self._context = address, ssl.create_default_context(cadata=authority)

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
        self.name, self.error, self.seconds = name, "", 0.0
        node = {"name": name, "ip": ip, "roles": ["worker"]}
        self._mark = {"is_ephemeral": is_ephemeral}
        self._identity = {"format": 1, "node": node, "password": secrets.token_hex(24)}
        self._keys = {leaf: ec.generate_private_key(ec.SECP256R1()) for leaf in ISSUERS}
        self._requests = {leaf: signing_request(key) for leaf, key in self._keys.items()}
        self._certificates: dict[str, str] = {}

    def join(self, server: Server, token: str) -> None:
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
        list(pool.map(lambda agent: agent.join(server, job["token"]), agents))
    seconds = time.monotonic() - began
    authorities = {name: x509.load_pem_x509_certificate(pem.encode()) for name, pem in job["authorities"].items()}
    for agent in agents:
        agent.verify(authorities)
    errors = [agent.error for agent in agents if agent.error]
    json.dump({"seconds": seconds, "slowest": max(agent.seconds for agent in agents), "errors": errors}, sys.stdout)


if __name__ == "__main__":
    main()
