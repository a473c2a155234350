"""Reads releases.json, the table of versions. docs/upgrading.md shows it, and tools/upstream.py checks it.

A row stays as it is after its end of life, since mirrors and artifacts directories were made for it. No image leaves
the table, because a stored image that is not in it counts as the operator's own.
"""

from __future__ import annotations

import datetime
import json
import pkgutil
from dataclasses import dataclass, field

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
    # This maps each add-on to the version of its chart.
    addons: dict[str, str] = field(hash=False)

    @property
    def minor(self) -> str:
        return self.kubernetes.rpartition(".")[0]

    @property
    def coredns_image(self) -> str:
        return f"registry.k8s.io/coredns/coredns:v{self.coredns}"

    @property
    def pause_image(self) -> str:
        return f"registry.k8s.io/pause:{self.pause}"


# This also reads from the node package, which is a zip file.
_DATA = json.loads(pkgutil.get_data(__name__.rpartition(".")[0], "releases.json") or b"")
TABLE = tuple(Release(**row) for row in _DATA["rows"])
RUNC: str = _DATA["runc"]
HELM: str = _DATA["helm"]
# The helper pods of the add-on storage run this.
BUSYBOX: str = _DATA["busybox"]
# The date is empty for a minor version whose end had not been announced.
ETCD_END_OF_LIFE: dict[str, str] = _DATA["etcd_end_of_life"]
CHECKED = datetime.date.fromisoformat(_DATA["checked"])


def of(kubernetes: str) -> Release:
    """A version that is later than the table gets the newest row."""
    minor = version_key(kubernetes)[:2]
    return next((each for each in TABLE if version_key(each.minor) >= minor), TABLE[-1])


DEFAULT = of(_DATA["default"])
