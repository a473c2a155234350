"""The measurements, and the table that compares their medians with what we want to reach."""

import statistics
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

FEW_AGENTS, MANY_AGENTS = 2, 20
FEW_JOINS, MANY_JOINS = 20, 200
FEW_HOSTS, MANY_HOSTS = 100, 1000
FEW_SECRETS, MANY_SECRETS = 2000, 20000
SMALL_DATA, LARGE_DATA = 100, 1000
REVOKED = 1000
SIMULATED_PODS, POLICIES = 5000, 200
FAULTS = ("lost etcd", "hang", "power cut")
# The ratio within which two sizes of memory count as the same.
_SAME = 1.2


@dataclass(frozen=True)
class Line:
    """With a baseline, `limit` bounds the ratio of the medians. Without one, it bounds the worst sample."""

    row: str
    ours: str
    unit: str
    baseline: str = ""
    limit: float | None = None
    # The limit then bounds the ratio of every run.
    in_each_run: bool = False


def _flat(row: str, name: str, unit: str, many: int, few: int, limit: float | None = 1) -> Line:
    return Line(row, name.format(many), unit, name.format(few), limit)


LINES = (
    Line("prepare", "prepare", "s", "scp", 1.5),
    Line("install", "install", "s", "kubeadm", 0.7, in_each_run=True),
    Line("install", "install, to the last Ready", "s", "kubeadm, to the last Ready"),
    Line("no-change", "no-change site", "s", "ping", 2),
    Line("no-change-20", "no-change site, 20 hosts", "s", "ping, 20 hosts", 2),
    Line("add-agent", "one more agent", "s", "install", 0.5),
    Line("add-agent", "restarts elsewhere", "", limit=0),
    Line("rotation", "rotate_ca, less the token wait", "s", "kubeadm", 2.5),
    Line("rotation", "failed writes", "", limit=0),
    Line("split-rotation", "split rotate_ca, less the token wait", "s", "kubeadm", 2.5),
    Line("split-rotation", "split failed writes", "", limit=0),
    *(Line("failover", f"first answer after a {fault}", "s", limit=10) for fault in FAULTS),
    Line("secrets", f"rewrite of {MANY_SECRETS} Secrets", "s", f"kubectl replace of {MANY_SECRETS}", 1),
    _flat("secrets", "module memory, {} Secrets", "MiB", MANY_SECRETS, FEW_SECRETS, _SAME),
    Line("snapshot", f"snapshot and restore of {LARGE_DATA} MB", "s", f"etcd's tools on {LARGE_DATA} MB", 2),
    _flat("snapshot", "controller memory, {} MB", "MiB", LARGE_DATA, SMALL_DATA, _SAME),
    _flat("snapshot", "module memory, {} MB", "MiB", LARGE_DATA, SMALL_DATA, _SAME),
    Line("backups", "fetching, sealed", "s", "fetching, with a copy for the sealing", 1.15),
    _flat("backups", "sealing memory, {} MB", "MiB", LARGE_DATA, SMALL_DATA, _SAME),
    _flat("backups", "proof memory, {} MB", "MiB", LARGE_DATA, SMALL_DATA, _SAME),
    Line("backups", "failed writes beside a proof", "", limit=0),
    Line("revocation", f"a request, {REVOKED} ids revoked", "ms", "a request, nothing revoked", 1.05),
    Line("revocation", f"a request, {REVOKED} of every kind revoked", "ms", "a request, nothing revoked", 1.05),
    Line("policies", "a policy's effect, 99th percentile", "s", limit=2),
    Line("policies", "the join server's memory", "MiB", limit=100),
    # A rate of 0.9 is a time of 1.11.
    Line("policies", "a new connection", "µs", "a new connection, no policy", 1.11),
    Line("encryption", "a gigabyte between pods", "s", "a gigabyte, WireGuard by hand", 1.11),
    Line("encryption", "a gigabyte between pods, VXLAN", "s", "a gigabyte between pods"),
    Line("pod-start", "a pod's start, less the release's", "s", limit=0.3),
    Line("add-server", f"a server joins {LARGE_DATA} MB", "s", "a server joins an empty cluster"),
    Line("idle-agents", "idle agents, server CPU", "ms/s", "lease renewals, server CPU", 1),
    _flat("agents", "join, each of {} agents", "s", MANY_AGENTS, FEW_AGENTS),
    _flat("agents", "join memory, each of {} agents", "MiB", MANY_AGENTS, FEW_AGENTS),
    _flat("agents", "no-change, each of {} agents", "s", MANY_AGENTS, FEW_AGENTS),
    _flat("agents", "no-change memory, each of {} agents", "MiB", MANY_AGENTS, FEW_AGENTS),
    Line("agents", "no-change, each further agent", "s", "ping, each further agent", 2),
    _flat("join-server", "server CPU, each of {} simulated joins", "ms", MANY_JOINS, FEW_JOINS, 1.2),
    Line("join-server", "failed simulated joins", "", limit=0),
    Line("sync", "sync memory", "MiB", "kubelet memory", 0.5),
    Line("sync", "sync CPU", "ms/s", "kubelet CPU", 0.2),
    _flat("planning", "planning, each of {} hosts", "ms", MANY_HOSTS, FEW_HOSTS),
    _flat("planning", "settings, each of {} hosts", "ms", MANY_HOSTS, FEW_HOSTS),
    _flat("planning", "a bare task, each of {} hosts", "ms", MANY_HOSTS, FEW_HOSTS, limit=None),
)
ROWS = tuple(dict.fromkeys(line.row for line in LINES))
_UNITS = {name: line.unit for line in LINES for name in (line.ours, line.baseline) if name}
MET, MISSED, UNMEASURED = "met", "MISSED", "NOT MEASURED"


def _shown(name: str, value: float) -> str:
    return f"{value:.2f} {_UNITS[name]}" if _UNITS[name] else f"{value:g}"


class Results:
    def __init__(self, rows: Collection[str]) -> None:
        self._lines = [line for line in LINES if line.row in rows]
        self._samples: dict[str, list[float]] = defaultdict(list)

    def add(self, name: str, value: float, note: str = "") -> None:
        print(f"  {name}: {_shown(name, value)}{f' ({note})' if note else ''}", flush=True)
        self._samples[name].append(value)

    def _cells(self, line: Line) -> tuple[str, ...]:
        ours, baseline = self._samples[line.ours], self._samples[line.baseline]
        reach = "" if line.limit is None else f"{'each ' if line.in_each_run else ''}<= {line.limit:g}"
        if not ours or (line.baseline and not baseline):
            return line.ours, "", "", line.baseline, "", "", reach, UNMEASURED
        value = statistics.median(ours) if line.baseline or line.limit is None else max(ours)
        cells, compared = (line.ours, _shown(line.ours, value), str(len(ours))), ("", "", "")
        ratios = [each / other for each, other in zip(ours, baseline, strict=False)]
        if line.baseline:
            base = statistics.median(baseline)
            value /= base
            spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if ratios[1:] else ""
            compared = line.baseline, _shown(line.baseline, base), f"{value:.2f}{spread}"
        if line.limit is None:
            return *cells, *compared, "", ""
        met = (max(ratios) if line.in_each_run else value) <= line.limit
        return *cells, *compared, reach, MET if met else MISSED

    def verdicts(self) -> dict[str, str]:
        return {line.ours: self._cells(line)[-1] for line in self._lines}

    def table(self) -> str:
        rows = [("Ours", "", "Runs", "Baseline", "", "Ratio", "Reach", ""), *map(self._cells, self._lines)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
