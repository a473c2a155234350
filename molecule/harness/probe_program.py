"""Runs on a node: writes ConfigMaps through its load balancer, so many a second, and retries none."""

import functools
import http.client
import json
import os
import re
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor

# A third argument is the port of a `kubectl proxy` to write through.
PREFIX, RATE, PROXY, STOP, LONGEST = sys.argv[1], int(sys.argv[2]), sys.argv[3:], "/run/probe.stop", 1800
# A stopping server's two ways to say that it did not take a write. client-go sends it again unasked; a proxy does not.
TURNED_AWAY = re.compile(r"is shutting down.*Retry-After: (\d+)|shutdown GOAWAY] after Request.Body was written")
# The first answer closes the connection, so one write can meet both.
RESENDS = 2


@functools.lru_cache(maxsize=1)
def context_of(root):
    context = ssl.create_default_context(cafile=f"{root}/pki/server-ca.crt")
    context.load_cert_chain(f"{root}/pki/kube-proxy.crt", f"{root}/pki/kube-proxy.key")
    return context


def context():
    """The node's present credentials, which a rotation replaces under us."""
    try:
        return context_of(os.path.realpath("/etc/kubekeel/current"))
    except FileNotFoundError:
        return context_of(os.path.realpath("/etc/kubekeel/current"))


def write(name):
    connection = None
    try:
        if PROXY:
            connection = http.client.HTTPConnection("127.0.0.1", int(PROXY[0]), timeout=10)
        else:
            connection = http.client.HTTPSConnection("127.0.0.1", 6444, context=context(), timeout=10)
        body = json.dumps({"metadata": {"name": name}})
        connection.request("POST", "/api/v1/namespaces/probe/configmaps", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        wait = f", Retry-After: {response.headers['Retry-After']}" if "Retry-After" in response.headers else ""
        return "" if response.status == 201 else f"{response.status} {response.read()[:200]}{wait}"
    except (OSError, http.client.HTTPException) as error:
        return repr(error)
    finally:
        if connection:
            connection.close()


def record(name):
    began = time.time()
    error = write(name)
    for _ in range(RESENDS if PROXY else 0):
        if turned_away := TURNED_AWAY.search(error):
            time.sleep(int(turned_away[1] or 0))
            error = write(name)
    sys.stdout.write(json.dumps([name, error, time.time(), time.time() - began]) + "\n")
    sys.stdout.flush()


# The rate is fixed: a slow answer does not spare the cluster the writes that follow.
with ThreadPoolExecutor(256) as pool:
    start = time.monotonic()
    for number in range(LONGEST * RATE):
        if os.path.exists(STOP):
            break
        pool.submit(record, f"{PREFIX}-{number}")
        time.sleep(max(start + (number + 1) / RATE - time.monotonic(), 0))
