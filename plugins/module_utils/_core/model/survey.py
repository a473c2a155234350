from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ..adoption.found import Found
from . import roles
from .findings import Finding
from .settings import ClusterSettings, Versions, runtime_of, stated_ips
from .state import Peer
from .upgrade_state import UpgradeState


@dataclass(frozen=True)
class Address:
    ip: str
    prefix: int
    device: str
    # An address that is `temporary`, `deprecated` or `link-local` is not to be chosen.
    drawback: str = ""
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
    # These are the paths of the undamaged binaries, image archives and node packages.
    programs: tuple[str, ...] = ()
    package: str = ""
    containerd: str = ""
    # Some of the distribution's CNI plugins are not linked.
    lacks_plugins: bool = False
    # This maps a package to a missing program or library of it, whoever installed the rest.
    absent: dict[str, str] = field(default_factory=dict)
    # This maps a package to how its Python library failed a trial.
    broken: dict[str, str] = field(default_factory=dict)
    # Something could start containerd's own service beside ours.
    has_stray_runtime: bool = False


@dataclass(frozen=True)
class Obstacle:
    """An obstacle may break a host's pods. `rules/obstacles.py` has the kinds."""

    kind: str
    detail: str = ""


@dataclass(frozen=True)
class Membership:
    """A node's disk remembers this of the cluster. An empty id means a blank host."""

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
    # The node's etcd has quorum, or its API server is ready.
    serving: bool = False
    wrong_token: bool = False
    # `versions` are the cluster's, and these are the node's own.
    running: Versions = field(default_factory=Versions)
    kubelet_version: str = ""
    # The node's configuration has not passed its health gate.
    on_trial: bool = False
    findings: tuple[Finding, ...] = ()
    # If the damage has left too little of the state, `cluster_name` is empty.
    damage: str = ""
    runtime: dict[str, str] = field(default_factory=dict)
    adoption: str = ""
    # An adopted kube-proxy runs in the mode ipvs, for which a new host needs a package.
    uses_ipvs: bool = False
    # The stored settings with these names would be lost if no variable stated them.
    customised: tuple[str, ...] = ()
    # These settings are at their default, and would return to what an adoption has carried over.
    unadopted: tuple[str, ...] = ()
    line: int = 0
    # These are the times of the server's newest snapshot with a copy in S3, and of its last proof of a backup.
    copied: int = 0
    proved: int = 0
    upgrade: UpgradeState = field(default_factory=UpgradeState)
    # The node's control plane behaves as this earlier minor version.
    emulated: str = ""
    # An adoption has carried settings over to the node, which fits them to its versions.
    has_carried_settings: bool = False
    # The node's network rules name these ranges for Services, beside the cluster's first.
    service_ranges: tuple[str, ...] = ()

    @property
    def works(self) -> bool:
        return all(each.is_warning for each in self.findings)


@dataclass(frozen=True)
class Absentee:
    """An absentee is an inventory host that has told of no cluster."""

    # The node name comes first, and then whatever else may lead to the host.
    names: tuple[str, ...]
    roles: tuple[str, ...]
    # This says why the host did not answer. It is empty for a blank host that did.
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
    # These processes are signs of another installer or container runtime.
    rivals: tuple[Process, ...] = ()
    installed: Installed = field(default_factory=Installed)
    membership: Membership = field(default_factory=Membership)
    cgroup_v2: bool = True
    # This maps the names of the host's snapshots to the times of their files.
    snapshots: dict[str, int] = field(default_factory=dict)
    # The host holds a snapshot, or a file with the keys of one.
    has_snapshots: bool = False
    restore: str = ""
    # A blank host installs these versions if the cluster is not among the hosts.
    versions: Versions = field(default_factory=Versions)
    obstacles: tuple[Obstacle, ...] = ()
    # This is `ufw` or `firewalld`, if one is on.
    firewall: str = ""
    kubeadm: Found = field(default_factory=Found)
    # Each emptyDir volume that holds something is listed as POD_UID/NAME.
    filled_volumes: tuple[str, ...] = ()


@dataclass(frozen=True)
class InventoryHost:
    name: str
    roles: tuple[str, ...]
    given: dict[str, Any] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    # This says why the host did not answer.
    silence: str = ""
    survey: Survey = field(default_factory=lambda: Survey("", "", ""))
    # The host's clock is this many seconds ahead of the controller's.
    clock_offset: int = 0
    in_run: bool = True
    # The host's keel_token is absent, `bare` or `pinned`.
    token_kind: str = ""
    # SSH may know the host by another name.
    aliases: tuple[str, ...] = ()
    # The host has these variables of other installers, without ours beside them.
    foreign: tuple[str, ...] = ()
    # The host has these variables, which `given` lacks because they are empty or secret.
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
        """A stranded host has too little state left to go on without the cluster's help."""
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
        return runtime_of({**self.membership.runtime, **self.given}) if roles.runs_pods(self.roles) else {}

    def is_named(self, words: Collection[str]) -> bool:
        return self.name in words or (bool(self.node_name) and self.node_name in [word.lower() for word in words])

    @property
    def node_name(self) -> str:
        return str(self.given.get("node_name") or self.membership.node.name or self.survey.hostname.lower().rstrip("."))
