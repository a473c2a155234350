from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.labels_and_taints import (
    LabelsAndTaints,
    patch,
)

MANAGED = "kubekeel.cluster/managed"
THEIRS = {"key": "theirs", "effect": "NoExecute"}
GPU = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
WANTED = LabelsAndTaints("a1", labels={"zone": "a"}, taints=("gpu=yes:NoSchedule",))


def node(labels, taints, managed=""):
    metadata = {"resourceVersion": "7", "labels": {"theirs": "x", **labels}, "annotations": {MANAGED: managed}}
    return {"metadata": metadata, "spec": {"taints": [THEIRS, *taints]}}


def test_marks_are_added_beside_those_of_others():
    assert patch(WANTED, node({}, [])) == {
        "metadata": {"resourceVersion": "7", "labels": {"zone": "a"}, "annotations": {MANAGED: "gpu:NoSchedule zone"}},
        "spec": {"taints": [THEIRS, GPU]},
    }


def test_a_marked_node_needs_no_patch():
    assert patch(WANTED, node({"zone": "a"}, [{**GPU, "timeAdded": "then"}], "gpu:NoSchedule zone")) == {}


def test_what_leaves_the_inventory_leaves_the_node():
    assert patch(LabelsAndTaints("a1"), node({"zone": "a"}, [GPU], "gpu:NoSchedule zone")) == {
        "metadata": {"resourceVersion": "7", "labels": {"zone": None}, "annotations": {MANAGED: None}},
        "spec": {"taints": [THEIRS]},
    }


def test_a_control_plane_that_is_no_worker_is_tainted():
    found = patch(LabelsAndTaints("c1", ("control_plane",)), node({}, []))
    assert found["metadata"]["labels"] == {"node-role.kubernetes.io/control-plane": ""}
    assert found["spec"]["taints"] == [THEIRS, {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]
