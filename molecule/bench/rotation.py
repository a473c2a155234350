"""The rows `rotation` and `split-rotation`: one timed rotation, and as many writes as it takes to trust a zero."""

from collections.abc import Sequence

from harness import lab, leadership, probe, trust
from harness.cluster import Cluster

from .session import AGENT, HOSTS, SERVERS, Session
from .timing import Timed

_TOKEN_WAIT_SECONDS = 60
_WRITES, _FAST_RATE, _HANDOVERS = 30_000, 50, 10


def _rotate(session: Session, cluster: Cluster, hosts: Sequence[str]) -> Timed:
    before = trust.fingerprints(*hosts)
    run = session.play(cluster, "rotation", "rotate_ca")
    trust.assert_all_replaced(before, trust.fingerprints(*hosts))
    return run


def _timed(session: Session, cluster: Cluster, hosts: Sequence[str], prefix: str) -> tuple[int, int, float]:
    """Returns the probe's failed writes, all its writes, and its longest gap."""
    with probe.writing(cluster, AGENT) as writes:
        run = _rotate(session, cluster, hosts)
    assert run.tasks()[0][0] >= _TOKEN_WAIT_SECONDS, "No task lasted as long as the wait that is to be subtracted."
    note = f"{run.seconds:.1f} s with the fixed {_TOKEN_WAIT_SECONDS} s for pods to reread their tokens"
    session.results.add(f"{prefix}rotate_ca, less the token wait", run.seconds - _TOKEN_WAIT_SECONDS, note)
    return len(writes.failed), writes.count, writes.gap


def measure(session: Session, cluster: Cluster) -> None:
    """A probe that makes so many writes would take a core from the timed rotation, so it gets a second one."""
    failed, count, gap = _timed(session, cluster, HOSTS, "")
    handovers = 0
    with probe.writing(cluster, AGENT, rate=_FAST_RATE) as writes:
        _rotate(session, cluster, HOSTS)
        while handovers < _HANDOVERS or count + probe.count(AGENT) < _WRITES:
            leadership.hand_over(SERVERS)
            handovers += 1
    note = f"of {count + writes.count}, in two rotations and {handovers} more handovers"
    session.results.add(
        "failed writes", failed + len(writes.failed), f"{note}; longest gap {max(gap, writes.gap):.2f} s"
    )
    # The rows after this one expect a cluster with little in it.
    lab.ssh(SERVERS[0], "kubekeel etcdctl del --prefix /registry/configmaps/probe/p")


def measure_split(session: Session, cluster: Cluster, hosts: Sequence[str]) -> None:
    failed, count, gap = _timed(session, cluster, hosts, "split ")
    session.results.add("split failed writes", failed, f"of {count}; longest gap {gap:.2f} s")
