"""The versions that a host installs where none is set and no cluster is in sight."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

from ..._core import formats
from ..._core.components import needs
from ..._core.components.needs import Binary
from ..._core.components.proxy import Proxy
from ..._core.errors import KeelError
from ..._core.inputs.variables import normalise
from ..._core.model import protocol
from ..._core.model.protocol import Answer
from ..._core.model.settings import Versions
from ..._host.host import Host
from ..._host.store import programs

# One of each product's binaries.
_SAMPLES = {"kubernetes": "kubectl", "etcd": "etcd"}


def installed(host: Host, variables: Mapping[str, Any]) -> Versions:
    return Versions.chosen(variables, functools.partial(programs.has, host.disk))


def _of_cluster(host: Host, url: str) -> Versions:
    """The server is not verified yet. Joining is, and refuses a host that lacks the true versions."""
    headers = {protocol.MACHINE_HEADER: host.system.machine()}
    data = host.network.ask_join_server(url, protocol.CLUSTER, None, None, headers)[1]
    versions = formats.loads(Answer, data, f"The answer of {url}").trust.versions
    stated = {"kubernetes_version": versions.kubernetes, "etcd_version": versions.etcd}
    return versions.overridden(normalise(stated))


def versions(host: Host, variables: Mapping[str, Any]) -> Versions:
    """Those of the cluster at keel_join_url; else a default that the mirror or, without one, the host has."""
    for url in () if {"kubernetes_version", "etcd_version"} <= set(variables) else variables.get("join_url", ()):
        with contextlib.suppress(KeelError):
            return _of_cluster(host, url).overridden(variables)
    architecture, mirror = needs.ARCHITECTURES.get(host.system.architecture()), variables.get("mirror")
    if not (mirror and architecture):
        return installed(host, variables)

    def has(product: str, version: str) -> bool:
        return host.downloads.has(
            Binary(product, version, _SAMPLES[product]), architecture, mirror, Proxy.of(variables)
        )

    return Versions.chosen(variables, has)
