"""Runs on a node: reads from etcd through `kubectl proxy`, five times a second. Prints the longest silence."""

import contextlib
import http.client
import itertools
import os
import threading
import time

_LONGEST_SECONDS = 120
# When each request that was answered began and ended.
answers = [(time.monotonic(), time.monotonic())]


def ask() -> None:
    began = time.monotonic()
    with contextlib.suppress(OSError, http.client.HTTPException):
        connection = http.client.HTTPConnection("127.0.0.1", 8001, timeout=_LONGEST_SECONDS)
        connection.request("GET", "/api/v1/nodes/s1")
        if connection.getresponse().status == http.HTTPStatus.OK:
            answers.append((began, time.monotonic()))


struck = float("inf")
while answers[-1][0] < struck and time.monotonic() - answers[0][0] < _LONGEST_SECONDS:
    if os.path.exists("/run/struck"):
        struck = min(struck, time.monotonic())
    threading.Thread(target=ask, daemon=True).start()
    time.sleep(0.2)
ends = [*sorted(end for _, end in answers), time.monotonic()]
print(max(later - earlier for earlier, later in itertools.pairwise(ends)))
