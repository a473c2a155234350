"""One server with many Secrets, or a large datastore."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path

from harness import lab
from harness.cluster import Cluster, etcd_members, etcdctl

from .results import FEW_SECRETS, LARGE_DATA, MANY_SECRETS, SMALL_DATA
from .session import Session, blank_hosts
from .timing import Timed

ROWS = ("secrets", "snapshot", "add-server")
SERVER, SECOND = "s1", "s2"
# Stands in for the host's Python, and notes each module's peak memory in KiB.
# The figure that wait4 gives would be that of any program that the module runs, such as an etcd that maps its data.
_MEASURING = """#!/usr/bin/python3 -IS
import re, subprocess, sys, time
module, peaks = subprocess.Popen(["/usr/bin/python3", *sys.argv[1:]]), ["0"]
while module.poll() is None:
    peaks += re.findall(r"VmHWM:\\s*(\\d+)", open(f"/proc/{module.pid}/status").read())
    time.sleep(0.05)
print(peaks[-1], file=open("/run/peaks", "a"))
sys.exit(module.returncode)
"""


def fill(kind: str, first: int, end: int) -> None:
    program = Path(__file__).with_name("filling_program.py").read_text()
    lab.ssh(SERVER, f"python3 - {kind} {first} {end}", stdin=program, timeout=1800)


@contextlib.contextmanager
def module_memory(session: Session, cluster: Cluster, name: str) -> Iterator[None]:
    lab.ssh(SERVER, "install /dev/stdin /usr/local/bin/measuring-python; : >/run/peaks", stdin=_MEASURING)
    cluster.variables["ansible_python_interpreter"] = "/usr/local/bin/measuring-python"
    yield
    del cluster.variables["ansible_python_interpreter"]
    session.results.add(name, max(map(int, lab.ssh(SERVER, "cat /run/peaks").stdout.split())) / 1024)


def _secrets(session: Session, cluster: Cluster) -> None:
    cluster.kubectl("create", "namespace", "filled")
    for first, count in ((0, FEW_SECRETS), (FEW_SECRETS, MANY_SECRETS)):
        fill("secrets", first, count)
        with module_memory(session, cluster, f"module memory, {count} Secrets"):
            run = session.play(cluster, f"rotate-{count}", "rotate_encryption_key")
    # That task also scans etcd before and after the rewrite.
    rewrite = next(seconds for seconds, name in run.tasks() if "Move the rotation on" in name)
    session.results.add(f"rewrite of {count} Secrets", rewrite, f"the whole rotation took {run.seconds:.0f} s")
    # An update that changes nothing writes to etcd only after a change of the key, so the baseline changes a label.
    kubectl = f"kubectl --kubeconfig {cluster.kubeconfig} --cache-dir {cluster.directory}"
    script = f'{kubectl} get secrets -A -o json | sed \'s/"first"/"again"/\' | {kubectl} replace -f - | wc -l'
    session.results.add(f"kubectl replace of {count}", session.shell("kubectl-replace", script).seconds)


def _etcds_tools(session: Session, cluster: Cluster) -> Timed:
    copy, tools = cluster.directory / "plain.db", "/opt/kubekeel/etcd/*"
    restore = shlex.quote(f"{tools}/etcdutl snapshot restore /var/tmp/back.db --data-dir /var/tmp/unpacked")
    run = session.shell(
        "etcd-tools",
        f"ssh $SSH {SERVER} kubekeel etcdctl snapshot save /var/tmp/plain.db; "
        f"scp $SSH {SERVER}:/var/tmp/plain.db {copy}; "
        f"scp $SSH {copy} {SERVER}:/var/tmp/back.db; ssh $SSH {SERVER} {restore}",
    )
    lab.ssh(SERVER, "rm -r /var/tmp/plain.db /var/tmp/back.db /var/tmp/unpacked")
    copy.unlink()
    return run


def _snapshot(session: Session, cluster: Cluster, megabytes: int) -> None:
    path, add = cluster.directory / "fetched.db", session.results.add
    tools = _etcds_tools(session, cluster)
    options = ("-e", f"keel_snapshot_dest={path} keel_snapshot={path} keel_confirm={cluster.name}")
    with module_memory(session, cluster, f"module memory, {megabytes} MB"):
        fetch = session.play(cluster, f"snapshot-{megabytes}", "snapshot", *options, memory=True)
        # Only a real restore brings the one key back and takes the other away.
        etcdctl(SERVER, "del /filled/0")
        etcdctl(SERVER, "put /later 1")
        restore = session.play(cluster, f"restore-{megabytes}", "restore", *options, memory=True)
    assert path.stat().st_size >= megabytes * 10**6
    assert int(etcdctl(SERVER, "get --prefix --keys-only /filled/ | grep -c .")) == megabytes
    assert not etcdctl(SERVER, "get /later")
    add(f"controller memory, {megabytes} MB", max(fetch.mebibytes, restore.mebibytes))
    if megabytes == LARGE_DATA:
        # What follows is `site`, which starts the services.
        until_site = [at for at, text in restore.lines if text.startswith("PLAY [Survey")][1]
        note = f"fetching took {fetch.seconds:.0f} s; with the services' starts, restoring took {restore.seconds:.0f} s"
        add(f"snapshot and restore of {megabytes} MB", fetch.seconds + until_site, note)
        add(f"etcd's tools on {megabytes} MB", tools.seconds)


def _add_server(session: Session, cluster: Cluster, name: str) -> None:
    cluster.use(server=f"{SERVER} {SECOND}")
    cluster.play("prepare", "--limit", SECOND)
    session.results.add(name, session.play(cluster, "add-server", "site", "--limit", SECOND).seconds)
    assert set(etcd_members(SERVER)) == {SERVER, SECOND}


def one_server(cluster: Cluster) -> None:
    cluster.use(server=SERVER)
    cluster.variables["keel_token"] = "the-token-of-the-benchmark"
    cluster.play("site")


def measure(session: Session) -> None:
    if session.wants("secrets"):
        with session.attempt("secrets"), blank_hosts(SERVER) as cluster:
            one_server(cluster)
            _secrets(session, cluster)
    if session.wants("snapshot", "add-server"):
        with blank_hosts(SERVER, SECOND) as cluster:
            one_server(cluster)
            if session.wants("add-server"):
                _add_server(session, cluster, "a server joins an empty cluster")
                cluster.play("remove_node", keel_nodes=SECOND, keel_confirm=cluster.name)
                cluster.use(server=SERVER)
            for first, megabytes in ((0, SMALL_DATA), (SMALL_DATA, LARGE_DATA)):
                fill("megabytes", first, megabytes)
                if session.wants("snapshot"):
                    _snapshot(session, cluster, megabytes)
            if session.wants("add-server"):
                _add_server(session, cluster, f"a server joins {LARGE_DATA} MB")
