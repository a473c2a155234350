"""The sync service follows the cluster, renews certificates and takes scheduled snapshots."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ...model import roles
from .. import flags
from ..component import Component, HealthCheck, Stage, Unit
from ..node_spec import NodeSpec
from . import containerd, kube_proxy, kubelet, load_balancer


def _unit(spec: NodeSpec) -> Unit:
    # At a shutdown, systemd stops this service before those that it starts after.
    leaves = spec.config.settings.node_ephemeral
    needed = (load_balancer, containerd, kubelet, kube_proxy) if leaves else (load_balancer,)
    return Unit(
        "kubekeel sync service",
        flags.node_package(spec, "sync"),
        after=tuple(each.COMPONENT.name for each in needed),
        restart_on=(*spec.node.ips, *spec.node.roles),
        # The watchdog's own signal would leave a core dump, with the node's keys in it.
        directives=("NoNewPrivileges=yes", "ProtectHome=yes", "NotifyAccess=main", "WatchdogSignal=SIGKILL"),
        before_stop=flags.node_package(spec, "before-stop") if leaves else (),
    )


def _uses_s3(node_roles: Collection[str], variables: Mapping[str, Any]) -> bool:
    return roles.is_server(node_roles) and ("s3_url" in variables or variables.get("snapshot", "").startswith("s3://"))


def _encrypts(node_roles: Collection[str], variables: Mapping[str, Any]) -> bool:
    """A host may boot another kernel later, so it gets wireguard-go whatever its kernel has now."""
    is_builtin = roles.runs_pods(node_roles) and variables.get("cni", "builtin") == "builtin"
    return is_builtin and bool(variables.get("pod_encryption", True))


COMPONENT = Component(
    "sync",
    runs_on=roles.any_node,
    stage=Stage.AFTER_API,
    unit=_unit,
    health=HealthCheck(must_settle=True),
    optional_packages={"python3-boto3": _uses_s3, "wireguard-go": _encrypts, "wireguard-tools": _encrypts},
)
