"""Sealing, proving and recovering from a snapshot that is full of ConfigMaps."""

from pathlib import Path

from harness import lab, probe
from harness.cluster import Cluster

from .large_data import SERVER, fill, module_memory, one_server
from .results import LARGE_DATA, SMALL_DATA
from .session import Session, blank_hosts, settle

ROWS = ("backups",)


def _fetch(session: Session, cluster: Cluster, path: Path, megabytes: int) -> None:
    with module_memory(session, cluster, f"sealing memory, {megabytes} MB"):
        fetch = session.play(cluster, f"fetch-{megabytes}", "snapshot", "-e", f"keel_snapshot_dest={path}")
    assert path.stat().st_size >= megabytes * 10**6
    if megabytes == LARGE_DATA:
        settle()
        program = Path(__file__).with_name("sealing_program.py").read_text()
        sealing, copying = map(float, lab.ssh(SERVER, "python3 -", stdin=program).stdout.split())
        session.results.add(
            "fetching, sealed", fetch.seconds, f"sealing took {sealing:.1f} s, and a copy {copying:.1f} s"
        )
        session.results.add("fetching, with a copy for the sealing", fetch.seconds - sealing + copying)


def _prove_and_recover(session: Session, cluster: Cluster, megabytes: int) -> None:
    cluster.kubectl("--namespace=small", "delete", "configmap", "lost")
    options = ("-e", "keel_snapshot=latest keel_recover_namespace=small")
    with module_memory(session, cluster, f"proof memory, {megabytes} MB"), probe.writing(cluster, SERVER) as writes:
        proof = session.play(cluster, f"verify-{megabytes}", "verify_backup")
        recovery = session.play(cluster, f"recover-{megabytes}", "recover", *options)
    assert cluster.get("--namespace=small", "configmap", "lost")
    note = (
        f"verify_backup took {proof.seconds:.0f} s and recover {recovery.seconds:.0f} s; longest gap {writes.gap:.2f} s"
    )
    session.results.add("failed writes beside a proof", len(writes.failed), note)


def measure(session: Session) -> None:
    with blank_hosts(SERVER) as cluster:
        one_server(cluster)
        for name in ("filled", "small"):
            cluster.kubectl("create", "namespace", name)
        cluster.kubectl("--namespace=small", "create", "configmap", "lost")
        for first, megabytes in ((0, SMALL_DATA), (SMALL_DATA, LARGE_DATA)):
            fill("configmaps", first, megabytes)
            _fetch(session, cluster, cluster.directory / "fetched.db.age", megabytes)
            _prove_and_recover(session, cluster, megabytes)
