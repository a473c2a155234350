"""Runs on a server, as `python3 - KIND FIRST END`. It makes `secrets` of 1 kB, `configmaps` of 1 MB or `megabytes`."""

import base64
import http.client
import json
import os
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor

PKI, THREADS = "/etc/kubekeel/current/pki", 8
kind, numbers = sys.argv[1], range(*map(int, sys.argv[2:]))


def through_the_api(share: range) -> None:
    context = ssl.create_default_context(cafile=f"{PKI}/server-ca.crt")
    context.load_cert_chain(f"{PKI}/admin.crt", f"{PKI}/admin.key")
    connection = http.client.HTTPSConnection("127.0.0.1", 6443, context=context)
    for number in share:
        metadata = {"name": f"{kind}-{number}", "labels": {"round": "first"}}
        size = 1000 if kind == "secrets" else 750_000
        body = json.dumps({"metadata": metadata, "data": {"key": base64.b64encode(os.urandom(size)).decode()}})
        connection.request("POST", f"/api/v1/namespaces/filled/{kind}", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = response.read()
        assert response.status == http.HTTPStatus.CREATED, answer


def megabytes() -> None:
    import etcd3

    tls = {"ca_cert": "etcd-server-ca.crt", "cert_cert": "etcd-client.crt", "cert_key": "etcd-client.key"}
    client = etcd3.client("127.0.0.1", **{option: f"{PKI}/{name}" for option, name in tls.items()})
    for number in numbers:
        client.put(f"/filled/{number}", os.urandom(10**6))


if kind != "megabytes":
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(through_the_api, (numbers[first::THREADS] for first in range(THREADS))))
else:
    megabytes()
