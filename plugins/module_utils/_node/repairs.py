"""What the sync service has repaired since its start."""

from __future__ import annotations

import logging

_LOG = logging.getLogger(__name__)
_KINDS = ("connections", "dns", "emptied_files", "forwarding", "kernel", "kube_proxy", "pod_network", "service_route")
COUNTS = dict.fromkeys(_KINDS, 0)


def note(kind: str, what: str) -> None:
    COUNTS[kind] += 1
    _LOG.info("%s", what)
