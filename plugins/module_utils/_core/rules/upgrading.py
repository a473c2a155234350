from __future__ import annotations

import re
from collections.abc import Iterator

from .. import releases
from ..model.settings import Versions
from ..model.survey import InventoryHost
from ..values import version_key
from . import runtimes

# A kubelet may be this many minor versions behind the API servers, and never ahead.
MAX_KUBELET_SKEW = 3
_NEEDS_CGROUP_V2 = (1, 35)
_NEEDS_CONTAINERD_2 = (1, 38)
# etcd's upgrade guide goes to each minor version only from this release or later.
_ETCD_STEPS = {"3.6": "3.5.32", "3.7": "3.6.11"}
# From each of these minor versions on, etcd exits on a flag that matches.
_ETCD_DROPPED = {(3, 6): "enable-v2|experimental-enable-v2v3|proxy-.*", (3, 7): "experimental-.*"}
# A node of an adopted cluster gives these their new names by itself.
_ETCD_RENAMED = ("experimental-initial-corrupt-check", "experimental-watch-progress-notify-interval")
# Besides the next minor version, containerd supports these steps: to version 2, and between long-term releases.
_CONTAINERD_STEPS = {(1, 6): [(1, 7), (2, 0)], (1, 7): [(2, 0), (2, 3)], (2, 3): [(2, 4), (2, 6)]}


def skew(kubelet: str, control_plane: str) -> int:
    return version_key(control_plane)[1] - version_key(kubelet)[1]


def _step(product: str, running: str, target: str) -> Iterator[str]:
    now, then = version_key(running), version_key(target)
    if then < now:
        yield f"{product} {running} cannot be downgraded to {target}. Set keel_{product.lower()}_version back."
    elif then[0] != now[0] or then[1] > now[1] + 1:
        yield f"{product} {running} to {target} skips a minor version. Upgrade to {now[0]}.{now[1] + 1} first."


def cluster(running: Versions, target: Versions) -> Iterator[str]:
    yield from _step("Kubernetes", running.kubernetes, target.kubernetes)
    yield from _step("etcd", running.etcd, target.etcd)
    minor = target.etcd.rpartition(".")[0]
    step = _ETCD_STEPS.get(minor, "0")
    if version_key(running.etcd)[:2] == version_key(step)[:2] and version_key(running.etcd) < version_key(step):
        yield f"etcd {running.etcd} must not go straight to {minor}. Upgrade to {step} or a later patch of that first."


def runtime(host: InventoryHost, kubernetes: str) -> Iterator[str]:
    minor, survey = version_key(kubernetes)[:2], host.survey
    allowed = host.given.get("kubelet_config", {}).get("failCgroupV1") is False
    if minor >= _NEEDS_CGROUP_V2 and not survey.cgroup_v2 and not allowed:
        yield (
            f"It uses cgroup v1, on which kubelet {kubernetes} does not start. "
            "Boot it with cgroup v2, or set failCgroupV1 to false in keel_kubelet_config."
        )
    containerd = host.runtime.get("containerd_version", survey.installed.containerd)
    if minor >= _NEEDS_CONTAINERD_2 and containerd.startswith("1."):
        yield (
            f"Kubernetes {kubernetes} needs containerd 2, and it has {containerd}. "
            f"Set keel_containerd_version to {releases.of(kubernetes).containerd}."
        )


def _containerd_move(host: InventoryHost) -> Iterator[tuple[str, str, tuple[int, ...], tuple[int, ...]]]:
    """Yields the running version and the wanted one, and their minor versions, if both are known."""
    running = host.membership.runtime.get("containerd_version", host.survey.installed.containerd)
    now, wanted = re.match(r"[0-9]+\.[0-9]+", running), host.runtime.get("containerd_version")
    if now and wanted and host.membership.node.runs_pods:
        yield running, wanted, version_key(now[0]), version_key(wanted)[:2]


def _runtime_step(host: InventoryHost) -> Iterator[str]:
    """containerd migrates its database at its start, and only forwards."""
    for running, wanted, now, then in _containerd_move(host):
        if then < now:
            yield f"containerd {running} cannot be downgraded to {wanted}. Raise keel_containerd_version."


def runtime_jump(host: InventoryHost) -> Iterator[str]:
    for running, wanted, now, then in _containerd_move(host):
        steps = _CONTAINERD_STEPS.get((now[0], now[1]), [(now[0], now[1] + 1)])
        if then > now and then not in steps:
            yield (
                f"containerd does not support an upgrade from {running} to {wanted}. Set keel_containerd_version to a "
                f"release of {' or '.join(f'{major}.{minor}' for major, minor in steps)} first. "
                f"To take the step anyway, set keel_confirm={host.membership.cluster_name}."
            )


def _etcd_flags(host: InventoryHost, etcd: str) -> Iterator[str]:
    patterns = [pattern for since, pattern in _ETCD_DROPPED.items() if version_key(etcd) >= since]
    renamed = _ETCD_RENAMED if host.membership.has_carried_settings else ()
    given = [name for name in host.given.get("etcd_args", {}) if name not in renamed]
    dropped = [f"--{name}" for name in given if re.fullmatch("|".join(patterns), name)]
    if dropped:
        yield (
            f"etcd {etcd} no longer has {', '.join(dropped)}. In keel_etcd_args, remove that or replace it as etcd's "
            "upgrade guide says. Run site, and then upgrade."
        )


def node(host: InventoryHost, target: Versions) -> Iterator[str]:
    """An interrupted upgrade leaves nodes ahead of the cluster's record, and they do not go back either."""
    membership = host.membership
    if membership.node.has_etcd:
        yield from _step("etcd", membership.running.etcd, target.etcd)
        yield from _etcd_flags(host, target.etcd)
    if membership.node.has_control_plane:
        yield from _step("Kubernetes", membership.running.kubernetes, target.kubernetes)
    if membership.node.runs_pods:
        yield from runtime(host, target.kubernetes)
        yield from _runtime_step(host)
        yield from runtimes.way_back(host)
