from __future__ import annotations

from typing import Any

from ..inputs.charts import Chart

Object = dict[str, Any]

# Helm adopts, and so later deletes, only an object that has this label and names the release in its annotations.
HELM_LABEL = "app.kubernetes.io/managed-by=Helm"
POLICY = "helm.sh/resource-policy"
# This annotation tells a policy that we have set for a moment from the chart's or the operator's.
HELD = "kubekeel.cluster/held"
_STORAGE = ("PersistentVolumeClaim", "PersistentVolume")


def _annotations(found: Object) -> dict[str, str]:
    return found["metadata"].get("annotations") or {}


def group(found: Object) -> str:
    return str(found["apiVersion"]).rpartition("/")[0]


def belongs_to(chart: Chart, found: Object) -> bool:
    owner = [_annotations(found).get(f"meta.helm.sh/release-{part}") for part in ("name", "namespace")]
    return owner == [chart.name, chart.namespace]


def is_kept_by_policy(found: Object) -> bool:
    return _annotations(found).get(POLICY) == "keep" and HELD not in _annotations(found)


def deletes_claims(found: Object) -> bool:
    """A StatefulSet with this policy owns the claims of its pods, even those that are older than it is."""
    retention = found["spec"].get("persistentVolumeClaimRetentionPolicy", {}) if found["kind"] == "StatefulSet" else {}
    return bool(retention.get("whenDeleted") == "Delete")


def may_delete(new: Object) -> bool:
    """A new claim may have bound an old volume, a new volume may name an old disk, and a Namespace may hold either."""
    is_bound = new["kind"] == "PersistentVolumeClaim" and new["spec"].get("volumeName")
    return not (is_bound or new["kind"] in ("PersistentVolume", "Namespace") or is_kept_by_policy(new))


def holds_data(found: Object) -> bool:
    """A rollback could bring these objects back only empty. Any custom resource may stand for a database."""
    is_custom = "." in group(found) and not group(found).endswith(".k8s.io")
    return is_custom or found["kind"] in (*_STORAGE, "Namespace", "CustomResourceDefinition") or deletes_claims(found)


def as_before(earlier: Object, found: Object) -> Object:
    """Storage keeps its specification, which cannot be unbound or shrunk."""
    marks = {part: earlier["metadata"].get(part) or {} for part in ("labels", "annotations")}
    if found["kind"] in _STORAGE:
        # Controllers note in annotations that storage is bound.
        return {**found, "metadata": {**found["metadata"], "labels": marks["labels"]}}
    status = {"status": found["status"]} if "status" in found else {}
    return {**earlier, **status, "metadata": {**found["metadata"], **marks}}
