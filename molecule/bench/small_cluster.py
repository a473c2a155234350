"""The rows that a cluster of three servers gives, most of them with one agent."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path

from harness import lab
from harness.cluster import Cluster, each, pids, restarted

from . import failover, footprint, rotation
from .session import AGENT, HOSTS, SERVERS, Session, blank_hosts, last_ready, ping_and_site

ROWS = ("prepare", "install", "no-change", "sync", "rotation", "add-agent", "failover")
_NEW_AGENT = "a2"


def _copy(session: Session) -> None:
    """What `prepare` has put on a host, to all hosts at once."""
    artifacts = Path(json.loads(lab.vars_file().read_text())["keel_artifacts_dir"])
    placed = lab.ssh(AGENT, "cd /opt/kubekeel; find kubernetes etcd -type f").stdout.split()
    paths = [path for each in placed for path in artifacts.glob(f"{Path(each).parent}/*/{Path(each).name}")]
    files = shlex.join(map(str, (*paths, *artifacts.glob("images/*/*.tar"))))
    each(HOSTS, "mkdir /var/tmp/copied")
    script = f"echo {' '.join(HOSTS)} | xargs -n1 | xargs -P0 -I% scp $SSH {files} %:/var/tmp/copied"
    session.results.add("scp", session.shell("scp", script).seconds)
    each(HOSTS, "rm -r /var/tmp/copied")


def _install(session: Session, cluster: Cluster) -> None:
    run = session.play(cluster, "install", "site")
    ready = last_ready(cluster.get("nodes"), HOSTS)
    session.results.add("install", run.seconds)
    session.results.add("install, to the last Ready", ready - run.began)


def _no_change(session: Session, cluster: Cluster, suffix: str = "") -> None:
    # The cluster is still busy for a moment after its install, which would slow whichever came first.
    cluster.play("site")
    for _ in range(3):
        ping, site = ping_and_site(session, cluster)
        session.results.add(f"ping{suffix}", ping)
        session.results.add(f"no-change site{suffix}", site)


def _add_agent(session: Session, cluster: Cluster) -> None:
    lab.up(_NEW_AGENT)
    cluster.use(server=" ".join(SERVERS), agent=f"{AGENT} {_NEW_AGENT}")
    cluster.play("prepare", "--limit", _NEW_AGENT)
    before = pids(*HOSTS)
    run = session.play(cluster, "add-agent", "site", "--limit", _NEW_AGENT)
    last_ready(cluster.get("nodes"), (*HOSTS, _NEW_AGENT))
    others = sorted(restarted(before, pids(*HOSTS)))
    session.results.add("one more agent", run.seconds)
    session.results.add("restarts elsewhere", len(others), ", ".join(f"{unit} on {host}" for host, unit in others))


def measure(session: Session) -> None:
    later: dict[str, Callable[[Session, Cluster], None]] = {
        "no-change": _no_change,
        "sync": lambda session, _: footprint.measure(session, AGENT),
        "rotation": rotation.measure,
        "failover": failover.measure,
        "add-agent": _add_agent,
    }
    with blank_hosts(*HOSTS) as cluster:
        cluster.use(server=" ".join(SERVERS), agent=AGENT)
        session.results.add("prepare", session.play(cluster, "prepare", "prepare").seconds)
        if session.wants("prepare"):
            _copy(session)
        if session.wants("install", *later):
            _install(session, cluster)
        for row, work in later.items():
            if session.wants(row):
                with session.attempt(row):
                    work(session, cluster)


def measure_split(session: Session) -> None:
    hosts = ("e1", "e2", "e3", "c1", "c2", AGENT)
    with blank_hosts(*hosts) as cluster:
        cluster.use(etcd="e1 e2 e3", kube_control_plane="c1 c2", kube_node=AGENT)
        cluster.play("site")
        rotation.measure_split(session, cluster, hosts)


def measure_twenty(session: Session) -> None:
    agents = [f"a{number}" for number in range(1, 21 - len(SERVERS))]
    with blank_hosts(*SERVERS, *agents) as cluster:
        cluster.use(server=" ".join(SERVERS), agent=" ".join(agents))
        session.play(cluster, "install-20", "site")
        _no_change(session, cluster, ", 20 hosts")
