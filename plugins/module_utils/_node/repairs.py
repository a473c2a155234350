"""What the sync service has repaired since its start."""

from __future__ import annotations

import logging

_LOG = logging.getLogger(__name__)
COUNTS = dict.fromkeys(("connections", "forwarding", "kernel", "kube_proxy", "pod_network", "service_route"), 0)


def note(kind: str, what: str) -> None:
    COUNTS[kind] += 1
    _LOG.info("%s", what)
