"""The nodes switch their tunnel by themselves. `site` waits for that, and `status` tells of it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from ..._core import awaited
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.stored_settings import ClusterSettings
from ..._core.network import progress, tunnels
from ..._core.network.tunnels import Nodes
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Object
from ..._host.remote.kube_watch import key_of
from ..executor import Action, Report, Step
from .feed import POLICIES

# An agent without SSH learns a setting within 30 s, and a handshake that is lost is tried again after 5.
_SECONDS = 45


def _read(documents: Collection[Object]) -> tuple[Nodes, list[str]]:
    """Returns the nodes, and the names of those that are down."""
    nodes = tunnels.taking_part({key_of(each): tunnels.route(each) for each in documents})
    return nodes, [key_of(each) for each in documents if key_of(each) in nodes and not kube.is_ready(each)]


def _unenforced(host: Host, nodes: Nodes) -> list[str]:
    with contextlib.suppress(KeelError):
        listed = host.kube.metadata_only().items(POLICIES) if progress.earlier(nodes) else ()
        return progress.unenforced(nodes, [key_of(each) for each in listed])
    return []


def _unfinished(nodes: Nodes, down: Collection[str], settings: ClusterSettings) -> list[str]:
    reasons = progress.hindrances(nodes, down, settings) or progress.blocked(nodes, settings)
    if progress.is_done(nodes, settings) or not reasons:
        return []
    return [
        f"{progress.state(nodes, settings)}: {'; '.join(reasons)}. Once that is mended, the nodes go on by themselves."
    ]


def notices(host: Host, settings: ClusterSettings, documents: Collection[Object]) -> tuple[str, ...]:
    nodes, down = _read(documents if settings.cni == "builtin" else ())
    return *_unenforced(host, nodes), *_unfinished(nodes, down, settings)


@awaited.during("waiting for every node to take up the pod network's settings")
def _wait(host: Host, settings: ClusterSettings, in_run: Collection[str]) -> Report:
    deadline = host.clock.monotonic() + _SECONDS
    while True:
        nodes, down = _read(host.clock.retry(lambda: list(host.kube.items(kube.NODES)), UnreachableError, _SECONDS))
        # Waiting cannot help a node that is down, or one of an earlier release that the run leaves out.
        is_hopeless = down or set(progress.earlier(nodes)) - set(in_run)
        if progress.is_done(nodes, settings) or is_hopeless or host.clock.monotonic() >= deadline:
            break
        host.clock.sleep(0.5)
    faults = [f"on {name}, {nodes[name].notice.fault}" for name in in_run if name in nodes and nodes[name].notice.fault]
    reasons = faults or ([] if progress.hindrances(nodes, down, settings) else progress.blocked(nodes, settings))
    if reasons and not progress.is_done(nodes, settings):
        way_out = "Correct that" if faults else "Open that port in the firewall between them"
        raise KeelError(
            f"{progress.state(nodes, settings)}: {'; '.join(reasons)}. {way_out} and run site again, "
            f"or set keel_pod_encryption to {str(not settings.pod_encryption).lower()}."
        )
    return Report(warnings=_unfinished(nodes, down, settings))


def run(host: Host, settings: ClusterSettings, in_run: Collection[str]) -> Step:
    """In check mode no node has been updated, so this names the policies that the real run will make hold."""
    if settings.cni == "builtin":
        yield Action(lambda: _wait(host, settings, in_run))
        yield Report(warnings=_unenforced(host, _read(list(host.kube.items(kube.NODES)))[0]))
