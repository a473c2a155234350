"""The rows that one cluster of three servers and an agent gives."""

from harness import lab, probe, trust
from harness.cluster import Cluster, changed, pids, restarted

from . import footprint
from .session import AGENT, HOSTS, SERVERS, Session, blank_hosts, last_ready

ROWS = ("prepare", "install", "no-change", "sync", "rotation", "add-agent")
_NEW_AGENT = "a2"
_TOKEN_WAIT_SECONDS = 60


def _install(session: Session, cluster: Cluster) -> None:
    run = session.play(cluster, "install", "site")
    ready = last_ready(cluster.get("nodes"), HOSTS)
    session.results.add("install", run.seconds)
    session.results.add("install, to the last Ready", ready - run.began)


def _no_change(session: Session, cluster: Cluster) -> None:
    ping = cluster.file([{"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.ping": None}]}])
    # The cluster is still busy for a moment after its install, which would slow whichever came first.
    cluster.play("site")
    session.results.add("ping", session.play(cluster, "ping", ping).seconds)
    run = session.play(cluster, "no-change", "site")
    assert not changed(run.output), f"It changed something:\n{run.output}"
    session.results.add("no-change site", run.seconds)


def _rotation(session: Session, cluster: Cluster) -> None:
    before = trust.fingerprints(*HOSTS)
    with probe.writing(cluster, AGENT) as writes:
        run = session.play(cluster, "rotation", "rotate_ca")
    trust.assert_all_replaced(before, trust.fingerprints(*HOSTS))
    assert run.tasks()[0][0] >= _TOKEN_WAIT_SECONDS, "No task lasted as long as the wait that is to be subtracted."
    note = f"{run.seconds:.1f} s with the fixed {_TOKEN_WAIT_SECONDS} s for pods to reread their tokens"
    session.results.add("rotate_ca, less the token wait", run.seconds - _TOKEN_WAIT_SECONDS, note)
    session.results.add("failed writes", len(writes.failed), f"longest gap {writes.gap:.2f} s")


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
    later = {
        "no-change": _no_change,
        "sync": lambda session, _: footprint.measure(session, AGENT),
        "rotation": _rotation,
        "add-agent": _add_agent,
    }
    with blank_hosts(*HOSTS) as cluster:
        cluster.use(server=" ".join(SERVERS), agent=AGENT)
        session.results.add("prepare", session.play(cluster, "prepare", "prepare").seconds)
        if session.wants("install", *later):
            _install(session, cluster)
        for row, work in later.items():
            if session.wants(row):
                with session.attempt(row):
                    work(session, cluster)
