from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ..._core import formats
from ..._core.errors import KeelError
from ..._core.inputs.variables import normalise
from ..._core.model import protocol
from ..._core.model.protocol import Answer
from ..._core.model.settings import Versions
from ..._host.host import Host


def _of_cluster(host: Host, url: str) -> Versions:
    """The server is not verified yet. Joining is, and refuses a host that lacks the true versions."""
    headers = {protocol.MACHINE_HEADER: host.system.machine()}
    data = host.network.ask_join_server(url, protocol.CLUSTER, None, None, headers)[1]
    versions = formats.loads(Answer, data, f"The answer of {url}").trust.versions
    stated = {"kubernetes_version": versions.kubernetes, "etcd_version": versions.etcd}
    return versions.overridden(normalise(stated))


def versions(host: Host, variables: Mapping[str, Any]) -> Versions:
    """A host that is to join at keel_join_url gets that cluster's versions."""
    for url in () if {"kubernetes_version", "etcd_version"} <= set(variables) else variables.get("join_url", ()):
        with contextlib.suppress(KeelError):
            return _of_cluster(host, url).overridden(variables)
    return Versions.chosen(variables)
