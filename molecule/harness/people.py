"""People who use the cluster from the controller, with kubectl."""

import base64
import contextlib
import os
import re
import signal
import subprocess

import yaml

from . import lab
from .waiting import wait_for

PKI = "/etc/kubekeel/current/pki"


def admit(cluster, user):
    """Returns a new administrator's kubeconfig, and its id."""
    path = cluster.file("", ".kubeconfig")
    given = {"keel_kubeconfig": str(path), "keel_kubeconfig_user": user, "keel_kubeconfig_groups": "kubekeel:admins"}
    return path, re.search(r"keel_revoke=(\w+)", cluster.play("kubeconfig", **given))[1]


def with_certificate(cluster, certificate, key=None, base=None):
    """Returns a copy of a kubeconfig, with that certificate."""
    document = yaml.safe_load((base or cluster.kubeconfig).read_text())
    user = document["users"][0]["user"]
    user["client-certificate-data"] = base64.b64encode(certificate.encode()).decode()
    user["client-key-data"] = base64.b64encode(key.encode()).decode() if key else user["client-key-data"]
    return cluster.file(document, ".kubeconfig")


def certificate_in(path):
    return base64.b64decode(yaml.safe_load(path.read_text())["users"][0]["user"]["client-certificate-data"]).decode()


def copied_from(cluster, host, leaf):
    return with_certificate(cluster, *(lab.ssh(host, f"cat {PKI}/{leaf}.{kind}").stdout for kind in ("crt", "key")))


def answer(cluster, kubeconfig, server, path="/api"):
    """Returns "ok", "revoked", or what else kubectl says."""
    done = cluster.kubectl("get", "--raw", path, on=server, kubeconfig=kubeconfig, check=False)
    is_revoked = "Forbidden" in done.stderr and "has been revoked" in done.stderr
    return "revoked" if is_revoked else done.stderr if done.returncode else "ok"


def answers(cluster, kubeconfig, servers=("s1", "s2", "s3")):
    return {answer(cluster, kubeconfig, server) for server in servers}


@contextlib.contextmanager
def session(cluster, kubeconfig, server, sign, *arguments):
    """Yields a kubectl that stays connected, once it has printed `sign`."""
    log, url = cluster.file("", ".log"), lab.url(lab.addr(server), 6443)
    options = (f"--kubeconfig={kubeconfig}", f"--cache-dir={cluster.directory}/cache", f"--server={url}")
    with log.open("w") as stream:
        process = subprocess.Popen(
            [lab.LAB, "run", "kubectl", *options, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            env=lab.environment(),
            start_new_session=True,
        )
    process.log = log
    try:
        wait_for(f"kubectl {arguments[0]} to print {sign}", lambda: sign in log.read_text(), 30, interval=0.1)
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def watch(cluster, kubeconfig, server):
    """A raw watch ends with its connection, where another kubectl could connect again."""
    return session(cluster, kubeconfig, server, "ADDED", "get", "--raw", "/api/v1/namespaces?watch=1")


def shell(cluster, kubeconfig, server, pod):
    return session(cluster, kubeconfig, server, "here", "exec", pod, "--", "sh", "-c", "echo here; sleep 600")
