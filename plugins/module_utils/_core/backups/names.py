"""A snapshot's name tells its cluster, line, time and versions, so that choosing or thinning need not open it."""

from __future__ import annotations

import calendar
import contextlib
import re
import time
from dataclasses import dataclass

from ..model.record import Record

SCHEDULED, MANUAL, UPGRADE, ROTATION = "scheduled", "manual", "upgrade", "rotation"
PLAIN, SEALED = ".db", ".db.age"
# A sealed file begins with this line.
AGE = b"age-encryption.org/v1"
ID_LENGTH = 8

_END = r"(?:_(?P<cluster_id>[0-9a-f]+))?\.db(?:\.age)?"
# Format 1 has no id in its names, and formats 1 and 2 have no line and no versions.
_NAMES = (
    re.compile(
        r"(?P<cluster>[^_]+)_(?P<node>[^_]+)_(?P<kind>[a-z]+)[^_]*_(?P<stamp>[0-9]{8}T[0-9]{6}Z)"
        r"(?:_line(?P<line>[0-9]+)-epoch(?P<epoch>[0-9]+)-k8s(?P<kubernetes>[^_]+)-etcd(?P<etcd>[^_]+))?" + _END
    ),
    re.compile(r"(?P<kind>rotation)-[0-9]+-[0-9]+-[a-z]+" + _END),
)


@dataclass(frozen=True)
class Snapshot:
    """A field is empty if the name does not tell it."""

    # This is a path or an S3 URL.
    place: str
    taken: int
    size: int = 0
    cluster: str = ""
    node: str = ""
    kind: str = ""
    # Names hold only the start of the id.
    cluster_id: str = ""
    line: int = 0
    epoch: int = 0
    kubernetes: str = ""
    etcd: str = ""

    @property
    def name(self) -> str:
        """A snapshot and its sealed copy have the same name."""
        return self.place.rpartition("/")[2].removesuffix(".age")

    @property
    def is_in_s3(self) -> bool:
        return self.place.startswith("s3://")

    @property
    def order(self) -> tuple[int, int]:
        """The servers of an epoch that a restore has ended may go on taking snapshots."""
        return self.epoch, self.taken

    def is_of(self, cluster_id: str, line: int) -> bool:
        return bool(self.kind) and self.line == line and cluster_id.startswith(self.cluster_id)


def read(place: str, modified: float = 0, size: int = 0) -> Snapshot:
    """`modified` stands for the time where the name has none."""
    match = next(filter(None, (each.fullmatch(place.rpartition("/")[2]) for each in _NAMES)), None)
    told = {name: value for name, value in match.groupdict().items() if value} if match else {}
    with contextlib.suppress(KeyError, ValueError):
        modified = calendar.timegm(time.strptime(told.pop("stamp"), "%Y%m%dT%H%M%SZ"))
    line, epoch = int(told.pop("line", 0)), int(told.pop("epoch", 0))
    return Snapshot(place, int(modified), size, line=line, epoch=epoch, **told)


def prefix(record: Record, node_name: str) -> str:
    """The underscores, which no name can hold, keep one node's prefix from being the start of another's."""
    return f"{record.name}_{node_name}_"


def suffix(record: Record) -> str:
    """The suffix tells a cluster from an earlier or another one of the same name."""
    return f"_{record.cluster_id[:ID_LENGTH]}"


def short(record: Record, node_name: str, kind: str, stamp: str) -> str:
    """This name is for data that the record does not describe."""
    return f"{prefix(record, node_name)}{kind}_{stamp}{suffix(record)}"


def full(record: Record, node_name: str, kind: str, stamp: str) -> str:
    versions = record.of_snapshot().versions
    facts = f"line{record.line}-epoch{record.epoch}-k8s{versions.kubernetes}-etcd{versions.etcd}"
    return short(record, node_name, kind, f"{stamp}_{facts}")


def span(seconds: float) -> str:
    hours, minutes = divmod(max(int(seconds), 0) // 60, 60)
    return f"{hours // 24}d {hours % 24}h" if hours >= 48 else f"{hours}h {minutes}m"


def date(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment))


def when(taken: int, now: float) -> str:
    return f"taken {date(taken)}, {span(now - taken)} ago" if taken else "taken at an unknown time"
