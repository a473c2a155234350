"""Runs on a server. Prints the median seconds of a request: with nothing revoked, with ids, and with every kind."""

import base64
import dataclasses
import importlib
import json
import os
import statistics
import sys
import time
from typing import Any

sys.path.insert(0, os.path.realpath("/usr/local/bin/kubekeel"))
host = importlib.import_module("kubekeel._host.host").Host()
marks = importlib.import_module("kubekeel._core.revocation.marks")
rules = importlib.import_module("kubekeel._core.revocation.rules")
enforcing = importlib.import_module("kubekeel._steps.revocation.enforcing")
credentials = importlib.import_module("kubekeel._steps.cluster.credentials")
executor = importlib.import_module("kubekeel._steps.executor")
kubeadm = importlib.import_module("kubekeel._host.adoption.kubeadm")
COUNT, ROUNDS, REQUESTS = int(sys.argv[1]), 10, 500


def as_administrator() -> Any:
    """A person's certificate has an id, and so is looked up."""
    made = executor.execute(credentials.run(host, credentials.CredentialsRequest(kubeconfig=True))).values["kubeconfig"]
    pem = "".join(base64.b64decode(each).decode() for each in made["users"][0]["user"].values())
    authority = host.disk.read("/etc/kubekeel/current/pki/server-ca.crt")
    return kubeadm.Kubeadm().api("https://127.0.0.1:6443", authority, pem)


def seconds(api: Any) -> float:
    began = time.perf_counter()
    api.get("/api/v1/namespaces/default/configmaps/kube-root-ca.crt")["data"]
    return time.perf_counter() - began


with importlib.import_module("kubekeel._steps.fetching").cluster(host) as (_, store, view):
    now = time.time()
    ids = [rules.new(view.record, "id", marks.new_id(), now, int(now) + 86400) for _ in range(COUNT)]
    names = [rules.new(view.record, kind, f"name-{n}", now) for kind in ("user", "node") for n in range(COUNT // 3)]
    lists: tuple[list[Any], ...] = (
        [],
        ids,
        [*names, rules.new(view.record, "unmarked", marks.PROXY, now), *ids][:COUNT],
    )
    samples: list[list[float]] = [[] for _ in lists]
    with as_administrator().session() as api:
        for _ in range(ROUNDS):
            for listed, taken in zip(lists, samples, strict=True):
                view = store.view()
                assert store.swap(view, dataclasses.replace(view.record, revocations=tuple(listed)))
                enforcing.apply(host, store)
                # The sync service takes its own turn after each change.
                time.sleep(2)
                taken += [seconds(api) for _ in range(REQUESTS)]
print(json.dumps([statistics.median(each) for each in samples]))
