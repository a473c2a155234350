"""What a host tells about itself before anything is decided."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ..adoption.found import Found
from . import roles
from .findings import Finding
from .settings import ClusterSettings, Versions, runtime_of, stated_ips
from .state import Peer


@dataclass(frozen=True)
class Address:
    ip: str
    prefix: int
    device: str
    # `temporary`, `deprecated` or `link-local` if it is not to be chosen.
    drawback: str = ""
    # Of its device.
    mtu: int = 1500


@dataclass(frozen=True)
class Route:
    destination: str
    device: str
    gateway: str = ""


@dataclass(frozen=True)
class Process:
    command: str
    pid: int

    def __str__(self) -> str:
        return f"{self.command} (process {self.pid})"


@dataclass(frozen=True)
class Listener:
    port: int
    process: str


@dataclass(frozen=True)
class Installed:
    packages: tuple[str, ...] = ()
    # Paths of binaries, image archives and node packages, without those that are damaged.
    programs: tuple[str, ...] = ()
    package: str = ""
    containerd: str = ""
    # Some of the distribution's CNI plugins are not linked.
    lacks_plugins: bool = False
    # By package, a program or library of it that is not there, whoever installed the rest.
    absent: dict[str, str] = field(default_factory=dict)
    # Something could start containerd's own service beside ours.
    has_stray_runtime: bool = False


@dataclass(frozen=True)
class Obstacle:
    """Something on a host that may break its pods. `rules/obstacles.py` has the kinds."""

    kind: str
    detail: str = ""


@dataclass(frozen=True)
class Membership:
    """The cluster as this node's disk remembers it. An empty id means a blank host."""

    cluster_id: str = ""
    cluster_name: str = ""
    node: Peer = field(default_factory=lambda: Peer("", "", ()))
    origin: str = ""
    complete: bool = False
    epoch: int = 0
    generation: int = 0
    pin: str = ""
    rotation_phase: str = ""
    settings: ClusterSettings = field(default_factory=ClusterSettings)
    versions: Versions = field(default_factory=Versions)
    servers: tuple[Peer, ...] = ()
    # Its etcd has quorum, or its API server is ready.
    serving: bool = False
    wrong_token: bool = False
    # `versions` are the cluster's, and these the node's own.
    running: Versions = field(default_factory=Versions)
    kubelet_version: str = ""
    # Its configuration has not passed its health gate.
    on_trial: bool = False
    # Of its checks, if the survey has run them.
    findings: tuple[Finding, ...] = ()
    # What is wrong with its state. If too little of that is left, `cluster_name` is empty.
    damage: str = ""
    # The versions of upstream's containerd and runc, by variable, if it runs those.
    runtime: dict[str, str] = field(default_factory=dict)
    # The phase of an adoption that is not over.
    adoption: str = ""
    # An adopted kube-proxy runs in the mode ipvs, for which a new host needs a package.
    uses_ipvs: bool = False
    # The node's and the cluster's stored settings that would be lost if no variable stated them. Only their names.
    customised: tuple[str, ...] = ()
    # Those that are at their default, and would return to what an adoption has carried over.
    unadopted: tuple[str, ...] = ()

    @property
    def works(self) -> bool:
        return all(each.is_warning for each in self.findings)


@dataclass(frozen=True)
class Absentee:
    """An inventory host that has told of no cluster."""

    # The node name that it has or would get, and then whatever else may lead to it.
    names: tuple[str, ...]
    roles: tuple[str, ...]
    # Why it did not answer. Empty if it did, and is blank.
    silence: str = ""


@dataclass(frozen=True)
class Survey:
    hostname: str
    system: str
    architecture: str
    has_systemd: bool = True
    time: int = 0
    addresses: tuple[Address, ...] = ()
    routes: tuple[Route, ...] = ()
    listeners: tuple[Listener, ...] = ()
    # Signs of another installer or container runtime.
    rivals: tuple[Process, ...] = ()
    installed: Installed = field(default_factory=Installed)
    membership: Membership = field(default_factory=Membership)
    cgroup_v2: bool = True
    # When its newest snapshot was taken.
    newest_snapshot: int = 0
    # It holds a snapshot, or a file with the keys of one.
    has_snapshots: bool = False
    # The state of a restore that it holds.
    restore: str = ""
    # Of a blank host: what it is to install if the cluster is not among the hosts.
    versions: Versions = field(default_factory=Versions)
    obstacles: tuple[Obstacle, ...] = ()
    # `ufw` or `firewalld`, if one is on.
    firewall: str = ""
    kubeadm: Found = field(default_factory=Found)
    # The emptyDir volumes of its pods that hold something, as POD_UID/NAME.
    filled_volumes: tuple[str, ...] = ()


@dataclass(frozen=True)
class InventoryHost:
    """An inventory host, with its variables and its survey."""

    name: str
    roles: tuple[str, ...]
    given: dict[str, Any] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    # Empty if it answered.
    silence: str = ""
    survey: Survey = field(default_factory=lambda: Survey("", "", ""))
    # Seconds that its clock is ahead of the controller's.
    clock_offset: int = 0
    in_run: bool = True
    # What kind of keel_token it has: none, `bare` or `pinned`.
    token_kind: str = ""
    # Other names that lead to it: the one that SSH uses.
    aliases: tuple[str, ...] = ()
    # Other installers' variables that it has, without ours beside them.
    foreign: tuple[str, ...] = ()
    # Our variables that it has and `given` lacks, because they are empty or secret.
    mentioned: tuple[str, ...] = ()
    # The survey has found that `site` would change nothing here, as long as the plan keeps the host's own settings.
    is_up_to_date: bool = False

    @property
    def membership(self) -> Membership:
        return self.survey.membership

    @property
    def joined(self) -> bool:
        return bool(self.membership.cluster_id)

    @property
    def has_lost_address(self) -> bool:
        return self.joined and self.membership.node.ip not in [address.ip for address in self.survey.addresses]

    @property
    def is_stranded(self) -> bool:
        """Too little of its state is left for it to go on without the cluster's help."""
        return self.joined and not self.membership.cluster_name

    @property
    def stated_ips(self) -> tuple[str, ...]:
        return stated_ips(self.given)

    @property
    def has_moved(self) -> bool:
        present, stated = self.membership.node.ips, self.stated_ips
        has_all = set(present) <= {address.ip for address in self.survey.addresses}
        return self.joined and not (has_all and stated == present[: len(stated)])

    @property
    def becomes_server(self) -> bool:
        return self.joined and roles.is_server(self.roles) and not self.membership.node.is_server

    @property
    def runtime(self) -> dict[str, str]:
        """The versions of upstream's containerd and runc that it is to run, if any."""
        return runtime_of({**self.membership.runtime, **self.given}) if roles.runs_pods(self.roles) else {}

    def is_named(self, words: Collection[str]) -> bool:
        return self.name in words or (bool(self.node_name) and self.node_name in [word.lower() for word in words])

    @property
    def node_name(self) -> str:
        return str(self.given.get("node_name") or self.membership.node.name or self.survey.hostname.lower().rstrip("."))
