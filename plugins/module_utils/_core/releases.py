"""docs/upgrading.md shows this table of versions, and which of them have run."""

from __future__ import annotations

import datetime
from dataclasses import dataclass

from .values import version_key


@dataclass(frozen=True)
class Release:
    kubernetes: str
    etcd: str
    coredns: str
    pause: str
    # containerd's makers list this version for this Kubernetes.
    containerd: str
    end_of_life: str

    @property
    def minor(self) -> str:
        return self.kubernetes.rpartition(".")[0]

    @property
    def coredns_image(self) -> str:
        return f"registry.k8s.io/coredns/coredns:v{self.coredns}"

    @property
    def pause_image(self) -> str:
        return f"registry.k8s.io/pause:{self.pause}"


TABLE = (
    # The rows of 1.33 and 1.34 stay as they are: mirrors and artifacts directories were made for them. Before 3.5.26,
    # etcd stores a learner's promotion in a way that blocks the upgrade to 3.6.
    Release("1.33.4", "3.5.26", "1.12.1", "3.10.1", "2.1.9", "2026-06-28"),
    Release("1.34.3", "3.5.26", "1.12.1", "3.10.1", "2.1.9", "2026-10-27"),
    Release("1.35.9", "3.5.35", "1.13.1", "3.10.1", "2.2.7", "2027-02-28"),
    Release("1.36.4", "3.5.35", "1.14.2", "3.10.2", "2.3.4", "2027-06-28"),
    Release("1.37.4", "3.6.14", "1.14.6", "3.10.2", "2.3.4", "2027-10-28"),
)
RUNC = "1.3.6"
HELM = "4.2.0"


def of(kubernetes: str) -> Release:
    """A version that is later than the table gets the newest row."""
    minor = version_key(kubernetes)[:2]
    return next((each for each in TABLE if version_key(each.minor) >= minor), TABLE[-1])


DEFAULT = of("1.36")


def end_of_life_warning(kubernetes: str, now: float) -> str:
    release = of(kubernetes)
    left = datetime.date.fromisoformat(release.end_of_life) - datetime.date.fromtimestamp(now)
    if not kubernetes.startswith(f"{release.minor}.") or left.days > 60:
        return ""
    verb = "reached" if left.days < 0 else "reaches"
    return f"Kubernetes {release.minor} {verb} its end of life on {release.end_of_life}. Run upgrade."
