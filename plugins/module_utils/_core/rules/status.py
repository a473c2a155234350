from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

from ..backups import names
from ..model import roles
from ..model.findings import Finding, Kind
from ..model.remarks import Remark, Topic
from ..model.upgrade_state import UpgradeState
from ..prose import first_few
from ..values import version_key
from . import capacity, end_of_life, way_back
from .capacity import Usage
from .service_ranges import Overlap

_DAY = 86400
_LISTED_AGENTS = 20
UNEXPORTED = "The token has never been exported, and no snapshot opens without it. Run kubeconfig, which writes it."


class State(enum.Enum):
    """Each value is the word that the table and a module's result show."""

    # The node has no such part.
    NONE = ""
    UNKNOWN = "?"
    OK, LEADER, READY = "ok", "leader", "Ready"
    DOWN, ABSENT = "down", "absent"
    LEARNER, NO_MEMBER, NO_QUORUM = "learner", "no member", "no quorum"
    NOT_READY, SILENT = "NotReady", "silent"
    # An ephemeral node is silent, and waits to be removed.
    AWAY = "away"

    def __str__(self) -> str:
        return self.value

    @property
    def works(self) -> bool:
        return self in (State.OK, State.LEADER, State.READY)

    @property
    def is_fault(self) -> bool:
        return not self.works and self not in (State.NONE, State.UNKNOWN, State.AWAY)


@dataclass(frozen=True)
class NodeStatus:
    name: str
    ip: str
    roles: tuple[str, ...]
    etcd: State = State.NONE
    api: State = State.NONE
    join_server: State = State.NONE
    kubelet: State = State.NONE
    version: str = ""
    generation: int = 0
    expires: int = 0
    etcd_version: str = ""
    api_version: str = ""
    cordoned: bool = False
    # These are SHA-256 digests, as the node has confirmed them. A package that is too old to follow tells none.
    package: str = "?"
    failed_package: str = ""
    findings: tuple[Finding, ...] = ()
    # The inventory lacks the node, so no playbook reaches it.
    is_unlisted: bool = False
    # A host that only the inventory has is no member.
    is_member: bool = True

    @property
    def problems(self) -> list[Finding]:
        return [each for each in self.findings if not each.is_warning]

    @property
    def faults(self) -> dict[str, State]:
        parts = {"etcd": self.etcd, "API server": self.api, "join server": self.join_server, "kubelet": self.kubelet}
        return {part: state for part, state in parts.items() if self.is_member and state.is_fault}

    @property
    def faults_in_words(self) -> str:
        return ", ".join(f"{part} {state}" for part, state in self.faults.items())


@dataclass(frozen=True)
class ClusterStatus:
    name: str
    cluster_id: str
    epoch: int
    generation: int
    source: str
    kubernetes_version: str
    etcd_version: str
    # The count is negative without quorum.
    survivable_failures: int
    rotation_phase: str
    rotation_id: str
    authorities_expire: int
    cert_lifetime: int
    nodes: tuple[NodeStatus, ...]
    # The time is 0 if no snapshot is known.
    newest_snapshot: int = 0
    token_unexported: bool = False
    etcd_usage: Usage = field(default_factory=lambda: Usage(0, 0, 0))
    etcd_alarms: tuple[str, ...] = ()
    write_error: str = ""
    lock_holder: str = ""
    network_notices: tuple[str, ...] = ()
    # This is the package that most servers run, if there is one.
    package: str = ""
    # These times are 0 if no surveyed server knows of a copy in S3, or has proved a backup.
    newest_copy: int = 0
    proved: int = 0
    # This maps each removed server to the parts whose keys it knew, and which are still in use.
    exposed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    upgrade: UpgradeState = field(default_factory=UpgradeState)
    # Most nodes are silent at once, so no ephemeral one is removed.
    is_removal_held: bool = False
    # The API still holds objects of these ephemeral nodes, which are members no more.
    departed: tuple[str, ...] = ()
    # These agents outside the inventory have failed to upgrade themselves, each for its cause.
    failed_upgrades: dict[str, str] = field(default_factory=dict)
    # These are about no single node, as those of add-ons are.
    findings: tuple[Finding, ...] = ()
    overlaps: tuple[Overlap, ...] = ()

    @property
    def next_expiry(self) -> int:
        return min([self.authorities_expire, *(node.expires for node in self.nodes if node.expires)])


def has_outage(status: ClusterStatus) -> bool:
    return status.survivable_failures < 0 or bool(status.write_error) or any(node.faults for node in status.nodes)


def lasting(earlier: ClusterStatus, later: ClusterStatus) -> ClusterStatus:
    """Keeps only the outages that both looks have found, since a run restarts one node after another."""
    well = {node.name: node for node in earlier.nodes if not node.faults}
    return replace(
        later,
        nodes=tuple(well.get(node.name, node) if node.faults else node for node in later.nodes),
        survivable_failures=max(earlier.survivable_failures, later.survivable_failures),
        write_error=later.write_error if has_outage(replace(earlier, nodes=())) else "",
    )


def _play(name: str) -> str:
    return f"ansible-playbook -i INVENTORY kubekeel.cluster.{name}"


def _names(nodes: Sequence[NodeStatus]) -> list[str]:
    return [node.name for node in nodes]


def _node_faults(status: ClusterStatus, node: NodeStatus, now: float) -> Iterator[Remark]:
    """A finding tells why a part is down, and so has the better advice."""
    found = [Remark.of(each, node.name, f"run: {_play('site')}") for each in node.problems]
    start = "start it, and run `kubekeel status` there" if node.is_unlisted else f"start it and run: {_play('site')}"
    removal = f"{_play('remove_node')} -e keel_nodes={node.name} -e keel_confirm={status.name}"
    cure = found[0].next_step if found else f"{start}; if it is lost: {removal}"
    for part, state in node.faults.items():
        key = part.lower().replace(" ", "_")
        yield Topic.PART_DOWN.of(f"{node.name}: {part} {state}", cure, [node.name], part=key, state=state.name.lower())
    yield from found
    # A node renews with a third of the lifetime left.
    is_late = node.kubelet is not State.AWAY and node.expires and node.expires - now < status.cert_lifetime / 6
    if is_late and not (found or node.faults):
        cure = "read `journalctl -u kubekeel-sync` there" if node.is_unlisted else _play("renew_certs")
        yield Topic.NOT_RENEWED.of(f"{node.name} has not renewed its certificates", cure, [node.name])


def _away(status: ClusterStatus) -> list[NodeStatus]:
    return [node for node in status.nodes if node.kubelet is State.AWAY]


def faults(status: ClusterStatus, now: float) -> Iterator[Remark]:
    """Yields what makes the cluster unhealthy, the gravest first."""
    if status.survivable_failures < 0:
        down = [node.name for node in status.nodes if node.etcd is State.DOWN]
        cure = f"start {', '.join(down) or 'the etcd hosts'}, then run: {_play('site')}"
        yield Topic.NO_QUORUM.of("etcd has no quorum", cure, down)
    for alarm in status.etcd_alarms:
        cure = f"{_play('defragment')}; if that is too little, {capacity.larger_quota(status.etcd_usage.size)}"
        damaged = f"find the damaged member with `kubekeel etcdctl alarm list`, or run: {_play('restore')}"
        cure = cure if alarm == capacity.NO_SPACE else damaged
        yield Topic.ETCD_ALARM.of(f"etcd has the alarm {alarm}, and refuses every write", cure, alarm=alarm)
    for overlap in status.overlaps:
        cure = f"delete the Services in that range, and run: kubectl delete servicecidr {overlap.name}"
        yield Topic.SERVICE_RANGE_OVERLAPS.of(str(overlap), cure, (), **asdict(overlap))
    if status.is_removal_held and (away := _away(status)):
        yield Topic.REMOVAL_HELD.of(
            f"most nodes are silent at once, so the removal of ephemeral nodes is held: {_named(away)}",
            "mend the network or, for each host that is gone for good, run: kubectl delete node NAME",
            _names(away),
        )
    waiting = f"wait for the run that holds the cluster lock ({status.lock_holder}); if that was interrupted, "
    # A node that is down goes first, since what the others find is often its echo.
    for node in sorted(status.nodes, key=lambda node: not node.faults):
        for each in _node_faults(status, node, now):
            yield replace(each, next_step=waiting + each.next_step) if status.lock_holder else each
    for name, cause in status.failed_upgrades.items():
        stopped = f"the upgrade of the agents outside the inventory has stopped at {name}: {cause}"
        yield Topic.UPGRADE_STOPPED.of(stopped, _play("upgrade"), [name], cause=cause)
    if status.write_error and not status.etcd_alarms:
        cure = "correct what that names, such as a webhook that is down"
        yield Topic.WRITE_FAILED.of(f"a trial write failed: {status.write_error}", cure, error=status.write_error)
    yield from (Remark.of(each, site=f"run: {_play('site')}") for each in status.findings if not each.is_warning)
    for server, parts in status.exposed.items():
        known = f"the removed server {server} knew keys that are still in use ({', '.join(parts)})"
        yield Topic.EXPOSED_KEYS.of(known, _play("rotate_all"), server=server, parts=",".join(parts))
    if status.authorities_expire - now < 30 * _DAY:
        yield Topic.CA_EXPIRES.of("a CA expires within 30 days", _play("rotate_ca"))


def problems(status: ClusterStatus, now: float) -> Iterator[tuple[str, str]]:
    """Yields each problem in words, with the next command. All that is wrong with a node takes one line."""
    nodes, told = {node.name: node for node in status.nodes}, set()
    for each in faults(status, now):
        if not (each.nodes and (each.kind is Topic.PART_DOWN or isinstance(each.kind, Kind))):
            yield each.message, each.next_step
        elif (node := nodes[each.nodes[0]]).name not in told:
            told.add(node.name)
            found = filter(None, (node.faults_in_words, *(finding.problem for finding in node.problems)))
            yield f"{node.name}: {'; '.join(found)}", each.next_step


def _named(nodes: Sequence[NodeStatus]) -> str:
    return first_few((node.name for node in nodes), _LISTED_AGENTS)


def _other_versions(status: ClusterStatus, nodes: Sequence[NodeStatus]) -> Iterator[str]:
    nodes_by_version: dict[tuple[str, str], list[NodeStatus]] = {}
    for node in nodes:
        for part, version, expected in (
            ("etcd", node.etcd_version, status.etcd_version),
            ("the API server", node.api_version, status.kubernetes_version),
            ("kubelet", node.version.lstrip("v"), status.kubernetes_version),
        ):
            if version not in ("", expected):
                nodes_by_version.setdefault((part, version), []).append(node)
    return (f"{part} is {version} on {_named(nodes)}" for (part, version), nodes in sorted(nodes_by_version.items()))


def _is_ahead(status: ClusterStatus, node: NodeStatus) -> bool:
    running = [status.kubernetes_version, *(each.api_version for each in status.nodes if each.api_version)]
    return bool(node.version) and version_key(node.version.lstrip("v")) > max(map(version_key, running))


def _other_packages(status: ClusterStatus) -> Iterator[Remark]:
    others = [node for node in status.nodes if node.package not in ("?", status.package)]
    if not status.package:
        if any(node.package != "?" for node in status.nodes):
            yield Topic.NO_COMMON_PACKAGE.of(
                "Most servers do not run one package that agents can follow. Run site on them."
            )
        return
    old = [node for node in others if not node.package and not roles.is_server(node.roles)]
    failed = [node for node in others if node.failed_package == status.package]
    if old:
        yield Topic.PACKAGE_TOO_OLD.of(
            f"Too old to follow the cluster's package: {_named(old)}. Their pods keep running, but they may be unable "
            "to renew their certificates. "
            'Run site on them or, without SSH, take the step under "Agents follow" in CHANGELOG.md.',
            nodes=_names(old),
        )
    if failed:
        yield Topic.PACKAGE_WENT_BACK.of(
            f"The cluster's package failed on {_named(failed)}, which went back and will try again. "
            "`kubekeel status` there says why.",
            nodes=_names(failed),
        )
    if rest := [node for node in others if node not in (*old, *failed)]:
        yield Topic.OTHER_PACKAGE.of(
            f"Another package than the cluster's runs on {_named(rest)}. "
            "If that lasts, run site on all hosts, or `kubekeel follow` on such an agent.",
            nodes=_names(rest),
        )


def _of_versions(status: ClusterStatus) -> Iterator[Remark]:
    listed = [node for node in status.nodes if not node.is_unlisted]
    if ahead := [node for node in listed if _is_ahead(status, node)]:
        yield Topic.KUBELET_AHEAD.of(
            f"kubelet is newer than the API servers on {_named(ahead)}, as after a restore. "
            f"Run site, which takes it back to {status.kubernetes_version}.",
            nodes=_names(ahead),
        )
    versions = "; ".join(_other_versions(status, [node for node in listed if node not in ahead]))
    if status.upgrade.is_under_way:
        yield Topic.UPGRADE_UNFINISHED.of(way_back.standing(status.upgrade) + (f" Now {versions}." if versions else ""))
    elif versions:
        yield Topic.UPGRADE_UNFINISHED.of(
            f"An upgrade is not finished: {versions}. Run upgrade, with the newer version."
        )
    if versions := "; ".join(_other_versions(status, [node for node in status.nodes if node.is_unlisted])):
        yield Topic.UNLISTED_VERSIONS.of(
            f"Outside the inventory: {versions}. Those nodes take Kubernetes {status.kubernetes_version} by themselves "
            "once upgrade has run without --limit, and one that is off does so when it starts."
        )


def warnings(status: ClusterStatus) -> Iterator[Remark]:
    """Yields what needs attention while the cluster serves."""
    if status.etcd_usage.is_nearly_full and not status.etcd_alarms:
        cure = capacity.larger_quota(status.etcd_usage.size)
        yield Topic.NEAR_QUOTA.of(f"etcd is near its quota: run defragment, or {cure}.")
    yield from _of_versions(status)
    yield from _other_packages(status)
    if status.rotation_phase:
        yield Topic.ROTATION_UNFINISHED.of(
            f"The rotation {status.rotation_id} is not finished. If it has stopped, run it again, or roll it back.",
            id=status.rotation_id,
            phase=status.rotation_phase,
        )
    if cordoned := [node for node in status.nodes if node.cordoned]:
        yield Topic.CORDONED.of(
            f"Cordoned: {_named(cordoned)}. maintain lifts its own cordon, site that of another playbook, "
            "and kubectl uncordon any.",
            nodes=_names(cordoned),
        )
    if not status.is_removal_held and (away := _away(status)):
        yield Topic.AWAY.of(
            f"Ephemeral and silent, and removed if that lasts for keel_ephemeral_timeout: {_named(away)}.",
            nodes=_names(away),
        )
    if status.departed:
        yield Topic.DEPARTED.of(
            f"The objects of removed ephemeral nodes are being deleted: {first_few(status.departed, _LISTED_AGENTS)}. "
            "If that lasts, `journalctl -u kubekeel-sync` on a control plane says why.",
            nodes=status.departed,
        )
    yield from map(Topic.TUNNELS.of, status.network_notices)
    if status.lock_holder:
        yield Topic.LOCK_HELD.of(f"A run holds the cluster lock ({status.lock_holder}).", holder=status.lock_holder)
    yield from (Remark.of(each) for each in status.findings if each.is_warning)
    yield from (Remark.of(each, node.name) for node in status.nodes for each in node.findings if each.is_warning)


def notices(status: ClusterStatus) -> Iterator[str]:
    return (f"{each.message}; {each.next_step}." if each.next_step else each.message for each in warnings(status))


def _days(moment: int, now: float) -> str:
    return f"{int((moment - now) // _DAY)}d" if moment else "?"


def _age(moment: int, now: float) -> str:
    return f"{names.span(now - moment)} old" if moment else "none known"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(len(cell) for cell in column) for column in zip(*rows)]
    return ["  ".join((cell or "-").ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]


def lines(status: ClusterStatus, now: float) -> list[str]:
    servers = [node for node in status.nodes if roles.is_server(node.roles)]
    agents = [node for node in status.nodes if not roles.is_server(node.roles)]
    agents.sort(key=lambda node: not (node.faults or node.problems))
    shown = max(_LISTED_AGENTS, sum(bool(node.faults or node.problems) for node in agents))
    rows = [
        (
            node.name,
            ",".join(node.roles),
            node.version,
            *map(str, (node.etcd, node.api, node.kubelet)),
            str(node.generation or "?"),
            _days(node.expires, now),
        )
        for node in (*servers, *agents[:shown])
    ]
    spare = status.survivable_failures
    found = [
        f"Cluster {status.name}: Kubernetes {status.kubernetes_version}, etcd {status.etcd_version}, "
        f"epoch {status.epoch}, generation {status.generation} (from {status.source})",
        *table([("NODE", "ROLES", "VERSION", "ETCD", "API", "KUBELET", "GENERATION", "EXPIRY"), *rows]),
        *([f"... and {len(agents) - shown} more agents"] if len(agents) > shown else []),
        "etcd has no quorum" if spare < 0 else f"etcd survives {spare} more failure(s)",
        *(
            [f"etcd takes {status.etcd_usage}; alarms: {', '.join(status.etcd_alarms) or 'none'}"]
            if status.etcd_usage.size
            else []
        ),
        f"Newest snapshot: {_age(status.newest_snapshot, now)}; in S3: {_age(status.newest_copy, now)}",
        f"A backup was last proved {names.span(now - status.proved)} ago"
        if status.proved
        else "No backup is proved yet",
        *([UNEXPORTED] if status.token_unexported else []),
        f"Next expiry: {_days(status.next_expiry, now)}",
        f"Rotation: {status.rotation_id}, in phase {status.rotation_phase}"
        if status.rotation_phase
        else "Rotation: none",
    ]
    warnings = end_of_life.warnings(status.kubernetes_version, status.etcd_version, now)
    return [*found, *(f"WARNING: {each}" for each in warnings)]
