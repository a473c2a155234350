"""A node's units, files, certificates and needs follow from this list."""

from __future__ import annotations

from collections.abc import Collection

from .component import Component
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

# Each is imported by name, since Ansible ships with a module only the files that it finds in import statements.
COMPONENTS = (
    boot.COMPONENT,
    load_balancer.COMPONENT,
    containerd.COMPONENT,
    etcd.COMPONENT,
    join_server.COMPONENT,
    apiserver.COMPONENT,
    controller_manager.COMPONENT,
    scheduler.COMPONENT,
    kubelet.COMPONENT,
    kube_proxy.COMPONENT,
    vip.COMPONENT,
    sync.COMPONENT,
)
BY_NAME = {component.name: component for component in COMPONENTS}


def for_roles(node_roles: Collection[str]) -> list[Component]:
    return [component for component in COMPONENTS if component.runs_on(node_roles)]
