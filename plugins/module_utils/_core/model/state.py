from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from .. import formats, layout
from . import roles
from .record import Record
from .stored_settings import IN_NODE_CONFIG_2, IN_NODE_CONFIG_3, PRIVATE, NodeSettings, Versions
from .upgrade_state import minor

FOUNDED, JOINED, STANDBY, RESTORED, ADOPTED = "founded", "joined", "standby", "restored", "adopted"

# These files of a config revision hold state rather than a component's configuration.
CONFIG_FILE = "node-config.json"
# A lost identity is rebuilt from this copy.
PEER_FILE = "node.json"
TRUST_FILE = "trust.json"
DIRECTORY_FILE = "directory.json"
SEALED_FILE = "record.sealed"
TOKEN_FILE = "token"
S3_KEYS_FILE = "s3.key"

_IN_NODE_2 = {formats.SINCE: dict.fromkeys(("server", "directory", "identity", "member", "request", "answer"), 2)}
_IN_MEMBER_3 = {formats.SINCE: {"member": 3}}


@dataclass(frozen=True)
class Peer:
    KIND = "server"

    name: str
    ip: str
    roles: tuple[str, ...]
    # A dual-stack node has an address of the other family too. Nodes speak to each other by `ip`.
    second_ip: str = field(default="", metadata=_IN_NODE_2)

    @property
    def ips(self) -> tuple[str, ...]:
        return (self.ip, self.second_ip) if self.second_ip else (self.ip,)

    def at(self, addresses: Sequence[str]) -> Peer:
        return replace(self, ip=addresses[0], second_ip="".join(addresses[1:]))

    @property
    def is_server(self) -> bool:
        return roles.is_server(self.roles)

    @property
    def has_etcd(self) -> bool:
        return roles.ETCD in self.roles

    @property
    def has_control_plane(self) -> bool:
        return roles.CONTROL_PLANE in self.roles

    @property
    def runs_pods(self) -> bool:
        return roles.runs_pods(self.roles)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.ip})"

    @property
    def description(self) -> str:
        return f"{self.name} ({', '.join(self.ips)}; {', '.join(self.roles)})"

    @property
    def peer_url(self) -> str:
        return layout.url(self.ip, layout.ETCD_PEER_PORT)


@dataclass(frozen=True)
class Identity:
    """A host writes its identity once, under the node lock, when it founds or joins."""

    KIND = "identity"

    node: Peer
    cluster_id: str
    epoch: int
    origin: str
    complete: bool = False


@dataclass(frozen=True)
class NodeConfig:
    KIND = "node-config"

    settings: NodeSettings = field(default_factory=NodeSettings)
    versions: Versions = field(default_factory=Versions)
    package: str = ""
    join_urls: tuple[str, ...] = ()
    # This version is set while kubelet and kube-proxy are behind the node's control plane.
    held_kubelet: str = ""
    # Anyone on the host can read the units' fingerprints, so a salt keeps them from giving a password away.
    salt: str = field(default="", repr=False)
    # Only `site` updates this mark of containerd's drop-ins and package, so that no service restarts it for them.
    drop_ins: str = field(default="", metadata=IN_NODE_CONFIG_2)
    # These variables stand for what kubeadm had. The inventory's go over them.
    adopted: dict[str, Any] = field(default_factory=dict, repr=False, metadata=IN_NODE_CONFIG_2)
    # During an upgrade's trial, the control plane behaves as this earlier minor version.
    emulated: str = field(default="", metadata=IN_NODE_CONFIG_3)
    # containerd reaches these ranges of ServiceCIDRs without its proxy. Only `site` updates them, which restarts it.
    service_ranges: tuple[str, ...] = field(default=(), metadata=IN_NODE_CONFIG_3)

    @classmethod
    def first(cls, record: Record, node: Peer, adopted: dict[str, Any]) -> NodeConfig:
        """A server that joins during an upgrade runs what the other servers do, beside the cluster's kubelet."""
        config = cls(versions=record.versions, adopted=adopted)
        if not node.is_server:
            return config
        emulates = record.versions.kubernetes if record.upgrade.is_on_trial else ""
        return config.upgraded(node, "control_plane", record.server_version, emulates)

    @property
    def kubelet_version(self) -> str:
        return self.held_kubelet or self.versions.kubernetes

    def upgraded(self, node: Peer, component: str, version: str, emulates: str = "") -> NodeConfig:
        """A control plane behaves as the version `emulates`, if that is of another minor version."""
        if component == "etcd":
            return replace(self, versions=replace(self.versions, etcd=version))
        kubelet = version if component == "kubelet" or not node.runs_pods else self.kubelet_version
        kubernetes = self.versions.kubernetes if component == "kubelet" and node.has_control_plane else version
        behind = "" if kubelet == kubernetes else kubelet
        moved = replace(self, versions=replace(self.versions, kubernetes=kubernetes), held_kubelet=behind)
        if component == "kubelet":
            return moved
        needs_flag = node.has_control_plane and minor(emulates) != minor(version)
        return replace(moved, emulated=minor(emulates) if needs_flag else "")


@dataclass(frozen=True)
class ServerList:
    """The servers are in name order. An etcd host is listed once it votes."""

    KIND = "directory"

    servers: tuple[Peer, ...] = ()

    @property
    def etcd(self) -> tuple[Peer, ...]:
        return tuple(server for server in self.servers if server.has_etcd)

    @property
    def control_plane(self) -> tuple[Peer, ...]:
        return tuple(server for server in self.servers if server.has_control_plane)

    def without(self, name: str) -> ServerList:
        return ServerList(tuple(server for server in self.servers if server.name != name))

    def including(self, node: Peer) -> ServerList:
        others = [server for server in self.servers if server.name != node.name and server.ip != node.ip]
        return ServerList(tuple(sorted([*others, node], key=lambda server: server.name))) if node.is_server else self


@dataclass(frozen=True)
class Member:
    """A member binds a node name to the machine that knows the password."""

    KIND = "member"

    node: Peer
    password_digest: str
    since: int = 0
    # The member's Node has been seen, so a missing Node was deleted.
    registered: bool = False
    # An autoscaler owns the agent, so the servers remove it once it has fallen silent.
    is_ephemeral: bool = field(default=False, metadata=_IN_MEMBER_3)
    # An agent that joined as ephemeral has this mark in each of its certificates.
    ticket: str = field(default="", metadata=_IN_MEMBER_3)


@dataclass(frozen=True)
class Confirmation:
    """A member confirms the record that its running services use."""

    KIND = "confirmation"

    epoch: int
    generation: int
    # The member's first certificate expires at this time.
    expires: int = 0
    # This is the SHA-256 of the running package. A package that cannot follow the cluster's tells none.
    package: str = ""
    # This is the SHA-256 of the cluster's package, if the member has gone back from it.
    failed_package: str = ""
    # The member's certificates name their node, and as a server it enforces revocations. An earlier release's do not.
    has_marks: bool = False
    # These are the serial numbers of a server's certificates for etcd, in hexadecimal.
    etcd_serials: tuple[str, ...] = ()
    # The member has a CNI configuration that is not ours.
    has_other_network: bool = False
    # The rotation's next step would break these files of its CNI plugins. Each has its token's namespace, if any.
    stale_files: dict[str, str] = field(default_factory=dict)
    # The agent's settings call it ephemeral.
    is_ephemeral: bool = False


@dataclass(frozen=True)
class Prepared:
    """The settings that `prepare` was given are defaults for join.yaml. An image holds no secret."""

    KIND = "prepared"

    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, variables: Mapping[str, Any]) -> Prepared:
        names = [each.name for each in fields(NodeSettings) if each.name not in PRIVATE]
        return cls({name: variables[name] for name in names if name in variables})


@dataclass(frozen=True)
class Claim:
    KIND = "claim"

    founder: str


@dataclass(frozen=True)
class SnapshotNote:
    KIND = "snapshot-note"

    node: str
    name: str
    taken: int
