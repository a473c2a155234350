"""Code decides by a finding's kind, and words it only to show it."""

from __future__ import annotations

import enum
import string
from dataclasses import dataclass, field

_ADMIT = "{site} to admit it, or take it out of the inventory"
_ADMIT_AGAIN = "{site} to admit it again, or take it out of the inventory"
_NO_MEMBER = "it is no longer a member of the cluster: it was removed, or its Node was deleted"
_RESUME = "{site}, or the playbook that was interrupted"
_SYNC = "{site}, and read `journalctl -u kubekeel-sync` there"
_RUNTIME = "remove that cause; `journalctl -u kubekeel-containerd -u kubekeel-kubelet` there tells more"


class Kind(enum.Enum):
    """A kind has the words for its problem and, unless running site is enough, for its repair."""

    DAMAGED_STATE = "its state is damaged: {damage}"
    LOST_ADDRESS = "it no longer has its address {ip}"
    FULL_DISK = "the disk of {path} is full", "make room there, and {site}"
    DAMAGED_FILE = "{path} is missing or damaged"
    ALTERED_FILES = "files of {path} are missing or changed: {names}"
    BROKEN_LIBRARY = (
        "the Python library of {package} {fault}",
        "install that package and what it depends on again, and remove any other copy of them, such as pip's",
    )
    OUTDATED = (
        "an update of {path} is not yet in use by {units}",
        "run the playbook reboot, which takes the nodes in turn",
    )
    LOW_LIMIT = (
        "{name} is {value}, at which a busy node's pods fail",
        "{site}; if the node is a container, raise it to {least} on that container's host",
    )
    FORGOTTEN = _NO_MEMBER, _ADMIT_AGAIN
    REPLACED = "the cluster has its name for a machine with another node password", _ADMIT_AGAIN
    FOREIGN = "the servers that it knows cannot prove its cluster's CA, and may be of another cluster now", _ADMIT_AGAIN
    UNIT_STOPPED = "{unit} is stopped"
    UNIT_CRASHES = "{unit} does not stay up"
    UNIT_UNHEALTHY = "{unit} runs, and fails its health check"
    OLD_RUNTIME = "its packages of containerd or runc have changed, and containerd still runs with the earlier ones"
    LOST_IMAGES = "containerd has lost {images}"
    NO_API = "it reaches no API server that is ready", "start a server, or open port {port} to it"
    VIP_SILENT = (
        "no API server answers at keel_api_vip ({ip})",
        "read `journalctl -u kubekeel-vip` on the servers, and restart that unit on the one that was MASTER last",
    )
    NO_JOIN_SERVER = (
        "it reaches no join server, so it cannot renew its certificates or follow a rotation",
        "open port {port} to it",
    )
    NO_NODE = "the cluster has no Node for it"
    NO_POD_RANGE = "its Node has no part of the pod range {cidrs}, which may be used up"
    KUBELET_REJECTED = "its kubelet is turned away: {error}"
    API_UNTRUSTED = "its kubelet does not trust the API server: {error}"
    SWITCH_OFF = "{switch} is off", _SYNC
    DEVICE_FAULT = "{fault}", _SYNC
    NO_SERVICE_ROUTE = "it has no route to the Services ({ip})", _SYNC
    NO_NAT_RULE = "the pods' NAT rule is gone", _SYNC
    DROPPING_CHAIN = "the chain {chain} drops the pods' traffic", _SYNC
    NO_PROXY_RULES = "kube-proxy's rules are gone", _SYNC
    NODE_UNREACHED = (
        "the pod network ({port}/udp) carries no {traffic} between it and {ip}, although that host answers",
        "open {port}/udp between the nodes, and read `journalctl -u kubekeel-sync` on both",
    )
    STALE_RULES = (
        "it gets no network rules from a server, so it keeps its last ones and starts no new pod: {error}",
        "open port {port} to it, and read `journalctl -u kubekeel-join` on the servers",
    )
    NOT_ENFORCED = "it does not enforce network policies: a pod that may reach nothing {leak}", _SYNC
    SERVICE_SILENT = (
        "the Service kubernetes ({ip}) does not answer from here",
        "read `journalctl -u kubekeel-proxy` there",
    )
    DNS_SILENT = (
        "the cluster's DNS ({ip}) does not answer from here",
        "look at the pods of `kubectl -n kube-system describe deployment coredns`",
    )
    PODS_CUT_OFF = (
        "its pods do not reach the cluster's DNS, although the host does ({ip})",
        "look for a rule that drops forwarded packets in `nft list ruleset` there",
    )
    OTHER_NETWORK = "its new pods get the network of {path}", "move that file out of its directory"
    PLUGIN_TOKEN_REFUSED = (
        "the API refuses the token of its CNI plugin in {path}, so new pods get no network",
        "wait a minute for its sync service to restart the pod that writes that file, "
        "or else have the file written anew",
    )
    PRESSURE = (
        "its kubelet admits no pod under {condition}, which by default ends five minutes after room is made",
        _RUNTIME,
    )
    EMPTIED_FILE = "{path} has lost its content, which keeps a pod from starting", _RUNTIME
    NO_POD_STARTS = "it cannot start a pod: {error}", _RUNTIME
    BAD_NAME_SERVER = "its pods cannot use its name server {ip} for outside names", "set keel_dns_servers, and {site}"
    JOINING = "it has not finished joining", _RESUME
    ON_TRIAL = "a change of its configuration has not passed its health gate", _RESUME
    PACKAGE_FAILED = (
        "it has gone back from the cluster's package: {error}",
        "correct that, and run `kubekeel follow` there",
    )
    RESTORING = "it holds a restore that is not finished", "run restore again"
    OLD_SNAPSHOT = "it has taken no snapshot for {age}", "read `journalctl -u kubekeel-sync` there"
    OLD_COPY = "no snapshot from the last {age} has a verified copy in {url}: {error}", "correct that, and {site}"
    FAILED_PROOF = (
        "its newest backup failed the daily proof: {error}",
        "correct that, and run snapshot and verify_backup with --limit for that host",
    )
    # These three are about the cluster, and no node.
    ADDON_MISSING = "the add-on {addon} is not installed"
    ADDON_FAULT = (
        "the add-on {addon} does not work: {error}",
        "look at `kubectl -n {namespace} describe pods` and at their logs, and {site}",
    )
    ADDON_BACKLOG = "these still wait for the add-on {addon}: {names}", "`kubectl describe` on each says why"
    # The rest come from comparing the inventory with the cluster's members.
    REMOVED = _NO_MEMBER, _ADMIT
    UNCHECKED = "its checks were not run ({silence})", "look at its SSH, or its state"
    WIPED = "its host is blank, as after a new installation"
    NOT_JOINED = "it is blank, and has not joined the cluster", _ADMIT
    UNKNOWN_HOST = (
        "no member of the cluster is known by its name, and it did not answer ({silence})",
        "start it, or take it out of the inventory",
    )

    def __init__(self, problem: str, repair: str = "") -> None:
        self.problem, self.repair, self.is_for_site = problem, repair or "{site}", not repair
        self.fields = {name for _, name, _, _ in string.Formatter().parse(problem + repair) if name} - {"site"}

    def __str__(self) -> str:
        return self.name.lower()

    def of(self, *, is_warning: bool = False, **fields: object) -> Finding:
        return Finding(self, {name: str(value) for name, value in fields.items()}, is_warning)


@dataclass(frozen=True)
class Finding:
    # A module's result has these words beside the fields. They are never read back.
    SHOWN = ("problem", "repair")

    kind: Kind
    fields: dict[str, str] = field(default_factory=dict)
    # The cluster still serves despite a warning.
    is_warning: bool = False

    def __post_init__(self) -> None:
        if set(self.fields) != self.kind.fields:
            raise ValueError(f"a finding of the kind {self.kind} has the fields {sorted(self.kind.fields)}")

    @property
    def problem(self) -> str:
        return self.kind.problem.format(**self.fields)

    def advice(self, site: str = "run site") -> str:
        return self.kind.repair.format(site=site, **self.fields)

    repair = property(advice)
