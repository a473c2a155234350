"""Bring a namespace, or what is missing from one, back from a snapshot. Nothing that exists is replaced."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from http import HTTPStatus
from urllib.parse import quote

from ..._core.backups import recovery
from ..._core.errors import KeelError, UnreachableError
from ..._core.outcome import Change
from ..._host.host import Host
from ..._host.remote import kube_kinds
from ..._host.remote.kube import Kube, Object, RejectedError
from ..._host.remote.kube_kinds import Resource
from ..._host.store import node_files
from ..executor import Action, Report, Step, Then
from ..network import service_ranges
from . import drill, opening
from .request import Source

_NAMESPACE = Resource("", "v1", "namespaces", "Namespace", is_namespaced=False)
_VOLUMES = "/api/v1/persistentvolumes"
_MANAGER = "?fieldManager=kubekeel-recover"
_ACCOUNT_FIELDS = ("imagePullSecrets", "secrets", "automountServiceAccountToken")
_PATIENCE_SECONDS = 10


class _Recovery:
    def __init__(self, host: Host, saved: Kube, namespace: str, *, is_new: bool) -> None:
        self._host, self._saved, self._live, self._namespace, self._is_new = host, saved, host.kube, namespace, is_new
        self._selecting: set[str] = set()
        self._taken: set[str] | None = None
        self._ranges: list[str] = []
        self.lists: dict[str, list[Object]] = {"made": [], "left_out": [], "not_made": []}

    def _note(self, outcome: str, resource: Resource, name: str, remark: str = "") -> None:
        self.lists[outcome].append({"kind": resource.label, "name": name, "remark": remark})

    def _complete_account(self, path: str, account: Object) -> None:
        """The cluster has just made the account `default` in the new namespace, without the operator's additions."""
        metadata = {name: account["metadata"].get(name) or {} for name in ("labels", "annotations")}
        fields = {name: account[name] for name in _ACCOUNT_FIELDS if name in account}
        self._live.patch(f"{path}/default{_MANAGER}", {"metadata": metadata, **fields})

    def _post(self, resource: Resource, document: Object, query: str = "") -> None:
        path = resource.path(self._namespace if resource.is_namespaced else "")

        def send() -> None:
            if self._live.send("POST", f"{path}{_MANAGER}{query}", document, seconds=60) is None:
                raise KeelError("its namespace or its kind is gone")

        try:
            self._host.clock.retry(send, UnreachableError, _PATIENCE_SECONDS, pause=2)
        except RejectedError as error:
            is_default = (resource.label, document["metadata"]["name"]) == ("ServiceAccount", "default")
            if not (error.status == HTTPStatus.CONFLICT and is_default and self._is_new):
                raise
            self._complete_account(path, document)

    def make(self, resource: Resource, document: Object, remark: str = "", volume: Object | None = None) -> Step:
        name = document["metadata"]["name"]
        made = Change("create", f"{resource.label} {name}")

        def create() -> None:
            if volume is not None and volume["spec"].get("claimRef", {}).get("uid"):
                # Without the old claim's uid, the volume waits for a claim of that name.
                patch = {"claimRef": {"uid": None, "resourceVersion": None}}
                metadata = {"resourceVersion": volume["metadata"]["resourceVersion"]}
                self._live.patch(f"{_VOLUMES}/{volume['metadata']['name']}", {"metadata": metadata, "spec": patch})
            self._post(resource, document)

        def really() -> Step:
            yield Action(create, [made])

        def expected() -> Step:
            # The API server can try an object only in a namespace that exists, and a pod only with its account.
            if not self._is_new and resource.label != "Pod":
                self._post(resource, document, "&dryRun=All")
            yield made

        try:
            yield Then(really, expected)
        except KeelError as error:
            exists = isinstance(error, RejectedError) and error.status == HTTPStatus.CONFLICT and volume is None
            self._note("left_out" if exists else "not_made", resource, name, recovery.EXISTS if exists else str(error))
        else:
            self._note("made", resource, name, remark)

    def _service(self, resource: Resource, document: Object) -> Step:
        if self._taken is None:
            self._taken = {
                each for service in self._live.items(resource.path()) for each in recovery.addresses_of(service)
            }
            self._ranges = [cidr for each in self._live.items(service_ranges.PATH) for cidr in each["spec"]["cidrs"]]
        yield from self.make(resource, *recovery.with_free_addresses(document, self._taken, self._ranges))

    def _kept_volume(self, claim: Object) -> Object | None:
        name = claim["spec"].get("volumeName")
        volume = self._live.get(f"{_VOLUMES}/{quote(name)}") if name else None
        return volume if recovery.is_kept_for(claim, volume) else None

    def _object(self, resource: Resource, document: Object) -> Step:
        kind = "" if resource.is_custom else resource.kind
        volume = self._kept_volume(document) if kind == "PersistentVolumeClaim" else None
        # An owner would make a new claim, without the data.
        reason = "" if volume else recovery.reason_to_skip(kind, document, self._selecting)
        cleaned = recovery.anew(kind, {**document, "apiVersion": resource.api_version, "kind": resource.kind})
        if reason:
            self._note("left_out", resource, document["metadata"]["name"], reason)
        elif kind == "PersistentVolumeClaim":
            yield from self.make(resource, *recovery.unbound(cleaned, keeps_volume=volume is not None), volume)
        elif kind == "Service":
            yield from self._service(resource, cleaned)
        else:
            yield from self.make(resource, cleaned)

    def _present(self, resource: Resource) -> set[str]:
        if resource.plural not in [each["name"] for each in kube_kinds.served(self._live, resource.root)]:
            raise KeelError(f"the cluster no longer serves it in {resource.api_version}; install its definition")
        listed = () if self._is_new else self._live.metadata_only().items(resource.path(self._namespace))
        return {each["metadata"]["name"] for each in listed}

    def _documents(self, resource: Resource) -> Iterator[Object]:
        for document in self._saved.items(resource.path(self._namespace), limit=kube_kinds.PAGE):
            if resource.label == "Service" and document["spec"].get("selector"):
                self._selecting.add(document["metadata"]["name"])
            yield document

    def kind(self, resource: Resource) -> Step:
        present: set[str] | None = None
        try:
            for document in self._documents(resource):
                present = self._present(resource) if present is None else present
                if document["metadata"]["name"] in present:
                    self._note("left_out", resource, document["metadata"]["name"], recovery.EXISTS)
                else:
                    yield from self._object(resource, document)
        except KeelError as error:
            self._note("not_made", resource, self._names(resource), str(error))

    def _names(self, resource: Resource) -> str:
        with contextlib.suppress(KeelError):
            listed = self._saved.metadata_only().items(resource.path(self._namespace))
            return ", ".join(each["metadata"]["name"] for each in listed)
        return "*"


def _namespace_in(api: Kube, name: str) -> Object | None:
    return api.get(f"{_NAMESPACE.path()}/{name}")


def run(host: Host, source: Source, namespace: str) -> Step:
    trust = node_files.require_server(host).trust
    live = host.clock.retry(lambda: _namespace_in(host.kube, namespace), UnreachableError, _PATIENCE_SECONDS)
    if live is not None and "deletionTimestamp" in live["metadata"]:
        raise KeelError.unchanged(f"The namespace {namespace} is still being deleted.", "Run again once it is gone.")
    with drill.serving(host, source, opening.locate(host, source)) as served:
        snapshot, saved = served.snapshot, _namespace_in(served.api, namespace)
        if served.record.cluster_id != trust.cluster_id:
            raise KeelError.unchanged(f"{snapshot.place} is of another cluster.", "Name a snapshot of this one.")
        if saved is None or "deletionTimestamp" in saved["metadata"]:
            raise KeelError.unchanged(
                f"{snapshot.place} has no namespace {namespace}, or only what its deletion had left.",
                "Check the name, or name an earlier snapshot: snapshot -e keel_snapshot_action=list shows them.",
            )
        work = _Recovery(host, served.api, namespace, is_new=live is None)
        if live is None:
            yield from work.make(_NAMESPACE, recovery.anew(_NAMESPACE.kind, saved))
        kinds = [each for each in kube_kinds.stored(served.api) if each.is_namespaced and each.label != "Event"]
        for resource in sorted(() if work.lists["not_made"] else kinds, key=lambda each: recovery.rank(each.label)):
            yield from work.kind(resource)
    yield Report({"snapshot": snapshot.place, "taken": snapshot.taken, **work.lists})
