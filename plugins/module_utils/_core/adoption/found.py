from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Authority:
    """An authority is a CA or the service-account key."""

    # The id is the pin of the public key.
    id: str
    path: str
    # The path is empty if this host lacks the key.
    key_path: str = ""
    subject: str = ""
    expires: int = 0


@dataclass(frozen=True)
class Found:
    KIND = "adoption"

    is_present: bool = False
    is_under_way: bool = False
    # The host has stopped a part of kubeadm's control plane or etcd, and ours does not run yet.
    is_between: bool = False
    node_name: str = ""
    ips: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    # The keys are `kubernetes`, `etcd` and `kubelet`.
    versions: dict[str, str] = field(default_factory=dict)
    # This holds the versions of containerd and runc by variable, unless they are the distribution's.
    runtime: dict[str, str] = field(default_factory=dict)
    # A survey holds only the variables without secrets.
    variables: dict[str, Any] = field(default_factory=dict, repr=False)
    withheld: tuple[str, ...] = ()
    # Every host must say the same of the cluster.
    cluster: dict[str, Any] = field(default_factory=dict)
    # The keys are the record's parts.
    authorities: dict[str, Authority] = field(default_factory=dict)
    api_names: tuple[str, ...] = ()
    api_endpoint: str = ""
    etcd_hosts: tuple[str, ...] = ()
    # The cluster lists these itself, so they are empty if it did not answer.
    nodes: tuple[str, ...] = ()
    etcd_peers: tuple[str, ...] = ()
    # This maps each expired certificate's path to its CA's part.
    expired: dict[str, str] = field(default_factory=dict)
    # This maps our name for a component to its manifest's path.
    manifests: dict[str, str] = field(default_factory=dict)
    # This maps each other static pod to the files that it mounts.
    static_pods: dict[str, tuple[str, ...]] = field(default_factory=dict)
    etcd_unit: str = ""
    etcd_data: str = ""
    etcd_owner: tuple[int, ...] = ()
    encryption_file: str = ""
    # These files are put out of use at the end.
    credentials: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
