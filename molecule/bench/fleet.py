"""Few agents against many, on a cluster of one server."""

from harness import lab
from harness.cluster import Cluster, changed

from .results import FEW_AGENTS, MANY_AGENTS
from .session import Session, last_ready, ping_and_site
from .timing import Timed

SERVER = "s1"
_AGENTS = [f"a{number}" for number in range(1, MANY_AGENTS + 1)]
_ROLES = (
    {"name": "kubekeel.cluster.survey", "rolespec_validate": False},
    {"name": "kubekeel.cluster.node", "tasks_from": "prepare", "rolespec_validate": False},
)
# The prepare playbook would also give each a server's binaries, and start a standby client that later runs lack.
_PREPARE = {
    "hosts": "agent",
    "gather_facts": False,
    "vars": {"survey_operation": "prepare"},
    "tasks": [{"ansible.builtin.import_role": role} for role in _ROLES],
}


def _record(session: Session, work: str, count: int, run: Timed) -> None:
    add = session.results.add
    add(f"{work}, each of {count} agents", run.seconds / count, f"{run.seconds:.1f} s in all")
    add(f"{work} memory, each of {count} agents", run.mebibytes / count, f"{run.mebibytes:.0f} MiB in all")


def _join(session: Session, cluster: Cluster, agents: list[str]) -> None:
    count = len(agents)
    cluster.use(server=SERVER, agent=" ".join(agents))
    run = session.play(cluster, f"join-{count}", "site", memory=True)
    last_ready(cluster.get("nodes"), (SERVER, *agents))
    _record(session, "join", count, run)
    run = session.play(cluster, f"no-change-{count}", "site", memory=True)
    assert not changed(run.output), f"It changed something:\n{run.output}"
    _record(session, "no-change", count, run)


def measure(session: Session, cluster: Cluster, repeat: int) -> None:
    lab.up(*_AGENTS)
    cluster.use(server=SERVER, agent=" ".join(_AGENTS))
    session.play(cluster, "prepare-agents", cluster.file([_PREPARE]))
    joined: list[str] = []
    times = {}
    for count in (FEW_AGENTS, MANY_AGENTS) * repeat:
        if joined:
            # They keep their binaries, and so are prepared and blank again.
            cluster.play("remove_node", keel_nodes=joined, keel_confirm=cluster.name)
        joined = _AGENTS[:count]
        _join(session, cluster, joined)
        times[count] = ping_and_site(session, cluster)
        if count == MANY_AGENTS:
            for name, many, few in zip(("ping", "no-change"), times[count], times[FEW_AGENTS], strict=True):
                session.results.add(f"{name}, each further agent", (many - few) / (MANY_AGENTS - FEW_AGENTS))
