"""A write probe that runs while a test does something to the cluster."""

import contextlib
import itertools
import json
import secrets
import time
import types
from pathlib import Path

from . import lab
from .waiting import wait_for


def _allow(cluster):
    rbac, metadata = "rbac.authorization.k8s.io", {"name": "probe", "namespace": "probe"}
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "probe"}},
        {"apiVersion": f"{rbac}/v1", "kind": "Role", "metadata": metadata, "rules": [rule]},
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "probe"},
            "subjects": [{"apiGroup": rbac, "kind": "User", "name": "system:kube-proxy"}],
        },
    )
    # Each API server learns of the binding through a watch, which lags on one whose etcd has just come back.
    wait_for("every API server to allow the probe", lambda: _is_allowed(cluster))


def _is_allowed(cluster):
    ask = ("auth", "can-i", "create", "configmaps", "--namespace=probe", "--as=system:kube-proxy")
    endpoints = cluster.get("endpointslice", "kubernetes")["endpoints"]
    return all(cluster.kubectl(*ask, f"--server={lab.url(each['addresses'][0], 6443)}") for each in endpoints)


def _journals_around(moment):
    """What the load balancers, the sync services and systemd said of a failed write, before the lab is gone."""
    read = (
        f"journalctl -q -o short-unix -S @{moment - 10:.0f} -U @{moment + 2:.0f} _PID=1 + _COMM=haproxy + _COMM=python3"
    )
    found = (lab.ssh(host, read, check=False).stdout for host in lab.running())
    return "\n".join(line[:200] for line in sorted("".join(found).splitlines()))


def count(host):
    """How many writes of the running probe have ended."""
    return int(lab.ssh(host, "wc -l </run/probe.log").stdout)


@contextlib.contextmanager
def writing(cluster, host, *, one_connection=False, rate=20):
    """Asserts that no acknowledged write is lost. Afterwards the result has `count`, `failed`, `share` and `gap`.

    With `one_connection`, on a server, the writes share the HTTP/2 connection of a `kubectl proxy`, as a kubelet's do.
    """
    _allow(cluster)
    prefix, result = f"p{secrets.token_hex(3)}", types.SimpleNamespace()
    lab.ssh(
        host,
        "cat >/run/probe.py; rm -f /run/probe.stop",
        stdin=Path(__file__).with_name("probe_program.py").read_text(),
    )
    if one_connection:
        lab.ssh(host, f"systemd-run --unit {prefix}-proxy kubekeel kubectl proxy --port 8001")
        wait_for("kubectl proxy", lambda: lab.ssh(host, "curl -sSf http://127.0.0.1:8001/version"))
    program = f"python3 /run/probe.py {prefix} {rate}{' 8001' if one_connection else ''}"
    lab.ssh(host, f"systemd-run --unit {prefix} -p StandardOutput=truncate:/run/probe.log {program}")
    try:
        wait_for("the probe's first write", lambda: '""' in lab.ssh(host, "cat /run/probe.log").stdout)
        yield result
    finally:
        stopped = time.time()
        lab.ssh(host, "touch /run/probe.stop")
    wait_for("the probe to end", lambda: lab.ssh(host, f"systemctl is-active {prefix}", check=False).returncode)
    if one_connection:
        lab.ssh(host, f"systemctl stop {prefix}-proxy")
    writes = [json.loads(line) for line in lab.ssh(host, "cat /run/probe.log").stdout.splitlines()]
    acknowledged = {name: at for name, error, at, _ in writes if not error}
    present = cluster.kubectl("-n", "probe", "get", "configmaps", "--no-headers", "--chunk-size=0").split()
    assert set(acknowledged) - set(present) == set()
    result.failed = [(error, at) for _, error, at, _ in writes if error]
    result.count = len(writes)
    result.share = len(result.failed) / len(writes)
    result.gap = max(after - before for before, after in itertools.pairwise(sorted([*acknowledged.values(), stopped])))
    seconds = writes[-1][2] - writes[0][2]
    print(f"\nprobe: {len(result.failed)} of {len(writes)} failed in {seconds:.0f} s; longest gap {result.gap:.2f} s")
    print(f"slowest write {max(write[3] for write in writes):.2f} s")
    print(*result.failed[:5], sep="\n")
    if result.failed:
        print(_journals_around(result.failed[0][1]))
