"""Turn an object of a snapshot into one that the running cluster can create, or say why it is left out."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from ..rules import service_ranges

Object = dict[str, Any]

EXISTS = "it exists"
# Policies and what pods need come before the workloads. A new quota admits nothing until it has been counted.
_FIRST = (
    *("NetworkPolicy", "LimitRange", "ServiceAccount", "Secret", "ConfigMap", "Role", "RoleBinding"),
    *("PersistentVolumeClaim", "Service"),
)
_LAST = ("Pod", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")
_KEPT_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_BINDING = ("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller")
_PLACEMENT = "volume.kubernetes.io/selected-node"


def rank(kind: str) -> int:
    order = (*_FIRST, "", *_LAST, "ResourceQuota")
    return order.index(kind if kind in order else "")


def _without(mapping: Object | None, *names: str) -> Object:
    return {name: value for name, value in (mapping or {}).items() if name not in names}


def _has_finished(document: Object) -> bool:
    status = document.get("status", {})
    ends = {each["type"] for each in status.get("conditions", ()) if each["status"] == "True"}
    return status.get("phase") in ("Succeeded", "Failed") or bool(ends & {"Complete", "Failed"})


def reason_to_skip(kind: str, document: Object, selecting: Collection[str]) -> str:
    """`kind` is empty for a custom resource. `selecting` are the names of the Services that have a selector."""
    metadata = document["metadata"]
    if "deletionTimestamp" in metadata:
        return "it was being deleted"
    if metadata.get("ownerReferences") or (kind == "Endpoints" and metadata["name"] in selecting):
        return "it is left to its owner"
    if (kind, metadata["name"]) == ("ConfigMap", "kube-root-ca.crt"):
        return "the cluster makes it"
    return "it had finished, and would run again" if kind in ("Pod", "Job") and _has_finished(document) else ""


def _job(document: Object) -> Object:
    """A Job's selector holds its uid, unless its author has written one."""
    if document["spec"].get("manualSelector"):
        return document

    def unlabelled(owner: Object) -> Object:
        metadata = owner.get("metadata", {})
        return {**owner, "metadata": {**metadata, "labels": _without(metadata.get("labels"), *_JOB_LABELS)}}

    spec = {**_without(document["spec"], "selector"), "template": unlabelled(document["spec"]["template"])}
    return {**unlabelled(document), "spec": spec}


def _pod(document: Object) -> Object:
    """The pod keeps its node only if its author has chosen that, and not the scheduler."""
    written = (each.get("fieldsV1", {}).get("f:spec", {}) for each in document["metadata"]["managedFields"])
    placement = () if any("f:nodeName" in each for each in written) else ("nodeName",)
    return {**document, "spec": _without(document["spec"], "ephemeralContainers", *placement)}


def _secret(document: Object) -> Object:
    """A service account's token names that account's uid, so the controller manager must issue it anew."""
    if document.get("type") != "kubernetes.io/service-account-token":
        return document
    annotations = _without(document["metadata"].get("annotations"), "kubernetes.io/service-account.uid")
    return {**_without(document, "data", "immutable"), "metadata": {**document["metadata"], "annotations": annotations}}


def anew(kind: str, document: Object) -> Object:
    """The object keeps its field managers, so that whoever applied it can go on doing so."""
    metadata = {name: value for name, value in document["metadata"].items() if name in _KEPT_METADATA}
    managers = [each for each in document["metadata"].get("managedFields", ()) if "subresource" not in each]
    cleaned = {**document, "metadata": {**metadata, "managedFields": managers}}
    special = {"Job": _job, "Pod": _pod, "Secret": _secret}.get(kind)
    # The API server ignores a status at creation, unless the kind keeps that as plain data.
    return special(cleaned) if special else cleaned


def addresses_of(service: Object) -> set[str]:
    """Returns its cluster addresses, and its node ports as text."""
    spec = service.get("spec", {})
    ports = [spec.get("healthCheckNodePort"), *(each.get("nodePort") for each in spec.get("ports", ()))]
    return {str(each) for each in (*spec.get("clusterIPs", ()), *ports) if each not in (None, "None")}


def with_free_addresses(service: Object, taken: Collection[str], ranges: Collection[str] = ()) -> tuple[Object, str]:
    """Returns the Service without the addresses that are taken, or in none of the known `ranges`, and a remark."""
    spec, lost = dict(service["spec"]), sorted(addresses_of(service).intersection(taken))
    own = [each for each in spec.get("clusterIPs", ()) if each != "None"]
    outside = [each for each in own if ranges and not service_ranges.covers(ranges, each)]
    if outside or set(own).intersection(lost):
        spec = _without(spec, "clusterIP", "clusterIPs")
    if str(spec.get("healthCheckNodePort")) in lost:
        del spec["healthCheckNodePort"]
    spec["ports"] = [
        _without(each, "nodePort") if str(each.get("nodePort")) in lost else each for each in spec.get("ports", ())
    ]
    causes = {"is taken": lost, "is in no ServiceCIDR of the cluster": outside}
    remark = " and ".join(f"{', '.join(addresses)} {cause}" for cause, addresses in causes.items() if addresses)
    return {**service, "spec": spec}, f"{remark}, so it gets another" if remark else ""


def is_kept_for(claim: Object, volume: Object | None) -> bool:
    """Tells whether the claim's volume is still there, and has not passed to another claim."""
    if volume is None or "deletionTimestamp" in volume["metadata"]:
        return False
    holder = volume["spec"].get("claimRef") or claim["metadata"]
    return all(holder.get(name) == claim["metadata"][name] for name in ("namespace", "name"))


def unbound(claim: Object, *, keeps_volume: bool) -> tuple[Object, str]:
    """Returns the claim as it is before its binding, and a remark."""
    metadata, volume = claim["metadata"], claim["spec"].get("volumeName", "")
    annotations = _without(metadata.get("annotations"), *_BINDING, _PLACEMENT)
    spec = claim["spec"] if keeps_volume else _without(claim["spec"], "volumeName")
    remark = (
        f"bound to {volume} again" if keeps_volume else f"WITHOUT ITS DATA, since the volume {volume} is gone or taken"
    )
    return {**claim, "metadata": {**metadata, "annotations": annotations}, "spec": spec}, remark if volume else ""


def grouped(entries: Iterable[Object]) -> list[str]:
    """Returns one line for the objects of each kind and remark."""
    groups: dict[tuple[str, str], list[str]] = {}
    for each in entries:
        groups.setdefault((each["kind"], each["remark"]), []).append(each["name"])
    return [f"{kind} {', '.join(names)}{f' ({remark})' if remark else ''}" for (kind, remark), names in groups.items()]
