"""What an inspection finds of kubeadm on one host."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Authority:
    """A CA, or the service-account key."""

    # Of its public key.
    id: str
    path: str
    # Empty if this host does not have it.
    key_path: str = ""
    subject: str = ""
    expires: int = 0


@dataclass(frozen=True)
class Found:
    KIND = "adoption"

    is_present: bool = False
    # The host has been touched by an adoption that is not over.
    is_under_way: bool = False
    # It has stopped a part of kubeadm's control plane or etcd, and ours does not run yet.
    is_between: bool = False
    node_name: str = ""
    ips: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    # By `kubernetes`, `etcd` and `kubelet`.
    versions: dict[str, str] = field(default_factory=dict)
    # Those of containerd and runc, by variable, unless they are the distribution's.
    runtime: dict[str, str] = field(default_factory=dict)
    # The node's. In a survey, only those that hold no secret.
    variables: dict[str, Any] = field(default_factory=dict, repr=False)
    withheld: tuple[str, ...] = ()
    # What this host says of the whole cluster, and the others must say too. Variables, where there is one.
    cluster: dict[str, Any] = field(default_factory=dict)
    # By the record's part.
    authorities: dict[str, Authority] = field(default_factory=dict)
    api_names: tuple[str, ...] = ()
    api_endpoint: str = ""
    # The hosts at which its API server finds etcd.
    etcd_hosts: tuple[str, ...] = ()
    # As the cluster itself lists them. Empty if it did not answer.
    nodes: tuple[str, ...] = ()
    etcd_peers: tuple[str, ...] = ()
    # The paths of certificates that have run out, each with its CA's part.
    expired: dict[str, str] = field(default_factory=dict)
    # Their paths, by our name for the component.
    manifests: dict[str, str] = field(default_factory=dict)
    # Its other static pods, each with the files that it mounts.
    static_pods: dict[str, tuple[str, ...]] = field(default_factory=dict)
    etcd_unit: str = ""
    etcd_data: str = ""
    etcd_owner: tuple[int, ...] = ()
    encryption_file: str = ""
    # The files that are put out of use at the end.
    credentials: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
