"""Judges the whole cluster during an upgrade's trial. Each fault has a subject, by which an earlier one is known."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator

from ..._core import awaited
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import roles
from ..._core.model.upgrade_state import UpgradeState
from ..._core.prose import first_few
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Object
from ..._host.store import node_files
from ..rotation import trial_pods
from . import cluster_info

_NAME, _LABEL = "kubekeel-upgrade-gate", "kubekeel.cluster/upgrade-gate"
_API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
_MANAGER, _SCHEDULER = "controller manager", "scheduler"
# An election takes 15 s.
_BASELINE_SECONDS = 30

Fault = tuple[str, str]


def _tasks(host: Host) -> dict[str, Object]:
    """Neither object starts a container: no node suits the pod, and the set has no replicas."""
    spec = trial_pods.manifest("", node_files.require(host).config.settings.pause_image, "")["spec"]
    spec = {name: value for name, value in spec.items() if name not in ("nodeName", "activeDeadlineSeconds")}
    spec["nodeSelector"] = {_LABEL: "none"}
    metadata, labels = {"name": _NAME, "namespace": "kube-system"}, {_LABEL: "set"}
    template = {"metadata": {"labels": labels}, "spec": spec}
    replicas = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    return {
        _MANAGER: {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": replicas},
        _SCHEDULER: {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec},
    }


class _Look:
    def __init__(self, host: Host) -> None:
        self._host, self._tasks = host, _tasks(host)
        self._given: set[str] = set()
        self._first_leases: dict[str, str] | None = None
        self.is_waiting = False

    def _controller(self, name: str) -> Iterator[Fault]:
        api, task = self._host.kube, self._tasks[name]
        path = kube.path_of(task)
        try:
            if name not in self._given:
                # A run that was killed may have left one, which has had its answer.
                api.send("DELETE", path)
                api.send("POST", path.rpartition("/")[0], task)
                self._given.add(name)
            found = api.get(path) or {}
        except KeelError as error:
            yield name, f"a {task['kind']} for the {name} cannot be written: {error}"
            return
        if not (found.get("status", {}).get("observedGeneration") or kube.condition(found, "PodScheduled")):
            self.is_waiting = True
            yield name, f"the {name} has not acted on a new {task['kind']}"

    def faults(self) -> Iterator[Fault]:
        self.is_waiting = False
        cluster = cluster_info.observe(self._host, ())
        for node in (each for each in cluster.nodes if each.faults):
            yield (
                f"{'server' if roles.is_server(node.roles) else 'node'} {node.name}",
                f"{node.name}: {node.faults_in_words}",
            )
        if cluster.write_error or cluster.etcd_alarms:
            yield "write", f"a write failed: {cluster.write_error or ', '.join(cluster.etcd_alarms)}"
        for name in self._tasks:
            yield from self._controller(name)
        for each in self._host.kube.items(_API_SERVICES):
            name, available = each["metadata"]["name"], kube.condition(each, "Available")
            if available.get("status") != "True":
                yield (
                    f"api {name}",
                    f"the API {name} is not available: {available.get('message', 'no reason is given')}",
                )

    def silent_nodes(self, names: Collection[str]) -> Iterator[Fault]:
        """A Node stays Ready for most of a minute after its kubelet has lost the API, so each must be heard anew."""
        leases = {
            each["metadata"]["name"]: each["spec"].get("renewTime", "")
            for each in self._host.kube.items(kube.NODE_LEASES)
        }
        if self._first_leases is None:
            self._first_leases = leases
        for name in (each for each in names if each in leases and leases[each] == self._first_leases.get(each)):
            yield f"node {name}", f"the kubelet of {name} does not renew its Lease"

    def close(self) -> None:
        for task in self._tasks.values():
            with contextlib.suppress(KeelError):
                self._host.kube.send("DELETE", kube.path_of(task))


@awaited.during("trying the cluster before the upgrade")
def baseline(host: Host) -> tuple[str, ...]:
    """Returns the subjects that are unwell before the trial, and for which it is not to blame."""
    deadline = host.clock.monotonic() + _BASELINE_SECONDS
    with contextlib.closing(_Look(host)) as look:
        while True:
            found = host.clock.retry(lambda: dict(look.faults()), UnreachableError, _BASELINE_SECONDS)
            if not look.is_waiting or host.clock.monotonic() >= deadline:
                return tuple(sorted(subject for subject in found if not subject.startswith("server ")))
            host.clock.sleep(1)


def failure(host: Host, store: Datastore, upgrade: UpgradeState, seconds: int) -> str:
    """Returns what has stayed unwell for `seconds`, or nothing once all is well."""

    def check(look: _Look) -> None:
        members = store.members()
        # Nodes that come and go tell nothing about the control planes.
        passing = [name for name, each in members.items() if each.is_ephemeral or each.since > upgrade.began]
        excused = {*upgrade.unwell, *(f"node {name}" for name in passing)}
        found = dict((*look.silent_nodes(members), *look.faults()))
        if faults := [words for subject, words in found.items() if subject not in excused]:
            raise KeelError(first_few(faults, 10, "; "))

    with contextlib.closing(_Look(host)) as look:
        try:
            host.clock.retry(lambda: check(look), KeelError, seconds, pause=2)
        except KeelError as error:
            return f"After {seconds} s the cluster was not as well as before: {error}."
    return ""
