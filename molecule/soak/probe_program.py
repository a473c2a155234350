"""Runs on a node for the seconds given: creates numbered ConfigMaps through its load balancer, one at a time."""

import http.client
import itertools
import json
import os
import ssl
import sys
import time

PAUSE_SECONDS, PATIENCE_SECONDS = 0.2, 3


def write(number: int) -> str:
    # Read each time, since rotations and restores replace the node's credentials.
    pki = os.path.realpath("/etc/kubekeel/current/pki")
    context = ssl.create_default_context(cafile=f"{pki}/server-ca.crt")
    context.load_cert_chain(f"{pki}/kube-proxy.crt", f"{pki}/kube-proxy.key")
    connection = http.client.HTTPSConnection("127.0.0.1", 6444, context=context, timeout=PATIENCE_SECONDS)
    try:
        body = json.dumps({"metadata": {"name": str(number)}})
        connection.request("POST", "/api/v1/namespaces/soak/configmaps", body, {"Content-Type": "application/json"})
        return str(connection.getresponse().status)
    finally:
        connection.close()


def main() -> None:
    deadline = time.monotonic() + float(sys.argv[1])
    for number in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count(1)):
        try:
            outcome = write(number)
        except (OSError, http.client.HTTPException) as error:
            outcome = type(error).__name__
        os.write(sys.stdout.fileno(), f"{number} {outcome} {time.strftime('%X')}\n".encode())
        time.sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    main()
