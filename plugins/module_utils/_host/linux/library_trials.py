"""This program uses the Python libraries that its arguments name. It reaches nothing but loopback."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable


def _cryptography() -> None:
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    ec.generate_private_key(ec.SECP256R1()).sign(b"trial", ec.ECDSA(hashes.SHA256()))
    AESGCM(os.urandom(32)).encrypt(os.urandom(12), b"trial", None)


def _etcd3() -> None:
    """A gRPC library can load and still never finish a call, so this makes one, to a server of its own."""
    from concurrent.futures import ThreadPoolExecutor

    import etcd3
    import grpc

    handlers = {"Range": grpc.unary_unary_rpc_method_handler(lambda _request, _context: b"")}
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("etcdserverpb.KV", handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    etcd3.client("127.0.0.1", port, grpc_options=[("grpc.enable_http_proxy", 0)]).get("trial")


_TRIALS: dict[str, Callable[[], object]] = {
    "aiohttp": lambda: importlib.import_module("aiohttp.web").Application(),
    "boto3": lambda: importlib.import_module("boto3"),
    "cryptography": _cryptography,
    "etcd3": _etcd3,
    "jinja2": lambda: importlib.import_module("jinja2").Template("{{ 1 }}").render(),
    "yaml": lambda: importlib.import_module("yaml").safe_load("a: 1"),
}

if __name__ == "__main__":
    # A library that is missing is not broken.
    for library in filter(importlib.util.find_spec, sys.argv[1:]):
        _TRIALS[library]()
    os._exit(0)
