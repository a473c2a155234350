"""A cluster's health: the verdict, and a table for people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_DAY = 86400
_LISTED_AGENTS = 20
UNEXPORTED = "The token has never been exported, and no snapshot opens without it. Run kubeconfig with keel_token_dest."


@dataclass(frozen=True)
class NodeStatus:
    name: str
    ip: str
    roles: tuple[str, ...]
    # Each of these is empty where it does not apply to the node.
    etcd: str = ""
    api: str = ""
    join_server: str = ""
    kubelet: str = ""
    version: str = ""
    generation: int = 0
    expires: int = 0

    @property
    def faults(self) -> list[str]:
        parts = {"etcd": self.etcd, "API server": self.api, "join server": self.join_server, "kubelet": self.kubelet}
        return [f"{part} {word}" for part, word in parts.items() if word not in ("", "ok", "leader", "Ready", "?")]


@dataclass(frozen=True)
class ClusterStatus:
    name: str
    cluster_id: str
    epoch: int
    generation: int
    source: str
    kubernetes_version: str
    etcd_version: str
    # Negative without quorum.
    survivable_failures: int
    rotation_phase: str
    rotation_id: str
    authorities_expire: int
    cert_lifetime: int
    nodes: tuple[NodeStatus, ...]
    # When the newest snapshot was taken; 0 if none is known.
    newest_snapshot: int = 0
    token_unexported: bool = False

    @property
    def next_expiry(self) -> int:
        return min([self.authorities_expire, *(node.expires for node in self.nodes if node.expires)])


def _play(name: str) -> str:
    return f"ansible-playbook -i INVENTORY kubekeel.cluster.{name}"


def problems(status: ClusterStatus, now: float) -> Iterator[tuple[str, str]]:
    """Each problem with the next command, the gravest first."""
    if status.survivable_failures < 0:
        down = ", ".join(node.name for node in status.nodes if node.etcd == "down")
        yield "etcd has no quorum", f"start {down or 'the etcd hosts'}, then run: {_play('site')}"
    for node in status.nodes:
        if node.faults:
            removal = f"{_play('remove_node')} -e keel_nodes={node.name} -e keel_confirm={status.name}"
            yield (
                f"{node.name}: {', '.join(node.faults)}",
                f"start it and run: {_play('site')}; if it is lost: {removal}",
            )
        # A node renews with a third of the lifetime left.
        elif node.expires and node.expires - now < status.cert_lifetime / 6:
            yield f"{node.name} has not renewed its certificates", _play("renew_certs")
    if status.authorities_expire - now < 30 * _DAY:
        yield "a CA expires within 30 days", _play("rotate_ca")


def _days(moment: int, now: float) -> str:
    return f"{int((moment - now) // _DAY)}d" if moment else "?"


def _age(moment: int, now: float) -> str:
    hours, minutes = divmod(max(int(now - moment), 0) // 60, 60)
    return f"{hours}h {minutes}m old" if moment else "none known"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(len(cell) for cell in column) for column in zip(*rows)]
    return ["  ".join((cell or "-").ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]


def lines(status: ClusterStatus, now: float) -> list[str]:
    servers = [node for node in status.nodes if node.join_server]
    agents = sorted((node for node in status.nodes if not node.join_server), key=lambda node: not node.faults)
    rows = [
        (
            node.name,
            ",".join(node.roles),
            node.version,
            node.etcd,
            node.api,
            node.kubelet,
            str(node.generation or "?"),
            _days(node.expires, now),
        )
        for node in (*servers, *agents[:_LISTED_AGENTS])
    ]
    spare = status.survivable_failures
    found = [
        f"Cluster {status.name}: Kubernetes {status.kubernetes_version}, etcd {status.etcd_version}, "
        f"epoch {status.epoch}, generation {status.generation} (from {status.source})",
        *_table([("NODE", "ROLES", "VERSION", "ETCD", "API", "KUBELET", "GENERATION", "EXPIRY"), *rows]),
        *([f"... and {len(agents) - _LISTED_AGENTS} more agents"] if len(agents) > _LISTED_AGENTS else []),
        "etcd has no quorum" if spare < 0 else f"etcd survives {spare} more failure(s)",
        f"Newest snapshot: {_age(status.newest_snapshot, now)}",
        *([UNEXPORTED] if status.token_unexported else []),
        f"Next expiry: {_days(status.next_expiry, now)}",
        f"Rotation: {status.rotation_id}, in phase {status.rotation_phase}"
        if status.rotation_phase
        else "Rotation: none",
    ]
    return found
