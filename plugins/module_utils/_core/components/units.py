from __future__ import annotations

from dataclasses import replace

from ..model.state import Peer
from ..model.stored_settings import ClusterSettings
from . import catalog
from .component import HealthCheck as HealthCheck
from .component import Stage, Unit
from .node_spec import NodeSpec
from .services import (
    apiserver,
    boot,
    containerd,
    controller_manager,
    etcd,
    join_server,
    kube_proxy,
    kubelet,
    load_balancer,
    scheduler,
    sync,
    vip,
)

# Only a unit that some step treats apart needs a name here.
BOOT = boot.COMPONENT.name
BALANCER = load_balancer.COMPONENT.name
CONTAINERD = containerd.COMPONENT.name
DATASTORE = etcd.COMPONENT.name
JOIN = join_server.COMPONENT.name
APISERVER = apiserver.COMPONENT.name
CONTROLLER_MANAGER = controller_manager.COMPONENT.name
SCHEDULER = scheduler.COMPONENT.name
KUBELET = kubelet.COMPONENT.name
PROXY = kube_proxy.COMPONENT.name
VIP = vip.COMPONENT.name
SYNC = sync.COMPONENT.name
# This is no component: the sync service starts it where the kernel has no WireGuard.
WIREGUARD = "wireguard"

STAGES = tuple(tuple(each.name for each in catalog.COMPONENTS if each.stage is stage) for stage in Stage)
EVERY = tuple(name for stage in STAGES for name in stage)
DISRUPTIVE = frozenset(each.name for each in catalog.COMPONENTS if each.disruptive)

# A service's environment holds a digest of what it read at its start, so its process tells whether it is current.
FINGERPRINT = "KUBEKEEL_INPUTS"


def service(name: str) -> str:
    return f"kubekeel-{name}.service"


def health(name: str) -> HealthCheck:
    return catalog.BY_NAME[name].health


def names(node: Peer, shared: ClusterSettings) -> tuple[str, ...]:
    wanted = {each.name for each in catalog.for_roles(node.roles) if each.enabled(shared)}
    return tuple(name for name in EVERY if name in wanted)


def _with_access(unit: Unit, paths: tuple[str, ...]) -> Unit:
    if not paths or "ProtectHome=yes" not in unit.directives:
        return unit
    bound = " ".join(quote_path(f"-{path}") for path in paths)
    return replace(unit, directives=(*unit.directives, "ProtectHome=tmpfs", f"BindPaths={bound}"))


def of(spec: NodeSpec) -> dict[str, Unit]:
    return {
        name: _with_access(catalog.BY_NAME[name].unit(spec), spec.facts.shielded)
        for name in names(spec.node, spec.record.settings)
    }


def quote_path(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'


def quote(word: str) -> str:
    """Quotes an argument of ExecStart so that systemd passes it on unchanged."""
    return quote_path(word).replace("$", "$$")
