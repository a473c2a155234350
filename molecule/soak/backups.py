"""Snapshots: the operations that take and open them, and the checks that each restores and leaves nothing open."""

import itertools
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from harness import lab, wait_for
from harness.cluster import Cluster, each, words
from harness.remains import SNAPSHOTS
from harness.s3 import unseal

from . import probe, workload
from .ledger import Backup, Ledger
from .operation import Operation

_OPEN = "ls -d /var/lib/kubekeel/drill/* 2>/dev/null; systemctl list-units --plain --no-legend 'kubekeel-drill*'"
# After a power cut, the sync service looks for a drill's files once a minute.
_CLEARING_SECONDS = 90
_RESTORE_EACH = f"""etcdutl=$(find /opt/kubekeel/etcd -name etcdutl | head -n 1)
while read -r name; do
  "$etcdutl" snapshot restore "{SNAPSHOTS}/$name" --data-dir /run/soak-restored || exit
  rm -r /run/soak-restored
done"""


@dataclass(frozen=True)
class _Fetched:
    path: Path
    backup: Backup


def judge_proof(output: str, writes: int) -> None:
    """The summary of `verify_backup` must count the workload's Secrets, and that many writes of the probe."""
    counts = {kind: int(count) for count, kind in re.findall(r"(\d+) (ConfigMap|Secret)\b", words(output))}
    is_whole = counts.get("Secret", 0) >= workload.SECRETS and counts.get("ConfigMap", 0) >= writes
    assert is_whole, f"The snapshot lacks some of {workload.SECRETS} Secrets and {writes} ConfigMaps:\n{output}"


def nothing_is_open(servers: tuple[str, ...]) -> None:
    def is_clear() -> bool:
        found = each(servers, _OPEN)
        assert not any(found.values()), found
        return True

    wait_for("the units and files of each drill to go", is_clear, _CLEARING_SECONDS)


class Backups:
    """It keeps the latest fetched snapshot. The playbooks keep the tokens, in their default files."""

    def __init__(self, cluster: Cluster, ledger: Ledger) -> None:
        self._cluster, self._ledger = cluster, ledger
        self._fetched: list[_Fetched] = []
        self._numbers = itertools.count(1)
        self.restorable: set[tuple[str, str]] = set()

    def snapshot(self) -> Operation:
        destination, earlier = self._cluster.directory / "fetched.db.age", len(self._fetched)
        probe.read(self._ledger)
        owed = frozenset(self._ledger.owed)

        def reported(_output: str) -> None:
            probe.read(self._ledger)
            # The move keeps a run that has written nothing from passing with an earlier run's file.
            kept = destination.rename(destination.with_name(f"snapshot-{next(self._numbers)}.db.age"))
            self._fetched.append(_Fetched(kept, self._ledger.backup(owed)))
            plain, data = kept.with_name("plain.db"), kept.with_name("restored")
            unseal(kept, self._cluster.token.read_text(), plain)
            lab.run("etcdutl", "snapshot", "restore", plain, "--data-dir", data)
            plain.unlink()
            shutil.rmtree(data)

        def finish() -> None:
            for fetched in self._fetched[earlier:]:
                judge_proof(self._cluster.play("verify_backup", keel_snapshot=str(fetched.path)), len(owed))

        return Operation("snapshot", {"keel_snapshot_dest": str(destination)}, finish, reported)

    def verify(self, subject: str) -> Operation:
        """The soak does not know when the latest snapshot was taken, and so which writes it must hold."""
        fetched = self._fetched[-1]
        name, writes = ("latest", 0) if subject == "latest" else (str(fetched.path), len(fetched.backup.held))
        return Operation("verify_backup", {"keel_snapshot": name}, reported=lambda output: judge_proof(output, writes))

    def recover(self) -> Operation:
        before = workload.spare_data(self._cluster)
        self._cluster.kubectl("delete", "namespace", workload.SPARE, "--wait=false")
        wait_for("the namespace to go", lambda: workload.SPARE not in self._cluster.kubectl("get", "namespaces"), 90)

        def finish() -> None:
            assert workload.spare_data(self._cluster) == before, f"{workload.SPARE} has come back with other data."

        given = {"keel_snapshot": str(self._fetched[-1].path), "keel_recover_namespace": workload.SPARE}
        return Operation("recover", given, finish)

    def restore(self) -> Operation:
        fetched = self._fetched[-1]
        probe.read(self._ledger)
        last_before = self._ledger.last

        def finish() -> None:
            probe.read(self._ledger)
            self._ledger.restored(fetched.backup, last_before)

        return Operation("restore", {"keel_snapshot": str(fetched.path), "keel_confirm": self._cluster.name}, finish)

    def check(self, servers: tuple[str, ...]) -> None:
        """A snapshot that has its name on a server counts as reported, whoever took it."""
        nothing_is_open(servers)
        for server, listing in each(servers, f"test ! -d {SNAPSHOTS} || ls {SNAPSHOTS}").items():
            new = {(server, name) for name in listing.split() if name.endswith(".db")} - self.restorable
            if new:
                lab.ssh(server, _RESTORE_EACH, stdin="".join(f"{name}\n" for _, name in new))
                self.restorable |= new
