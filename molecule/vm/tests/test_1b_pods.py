"""A power cut just after a pod has started empties the result that CNI has written for it."""

from harness import lab, wait_for
from harness.cluster import BUSYBOX


def test_a_pod_that_had_just_started_starts_again(cluster):
    container = {"name": "main", "image": BUSYBOX, "command": ["sleep", "86400"]}
    spec = {"nodeName": "v1", "terminationGracePeriodSeconds": 0, "containers": [container]}
    # The guest would otherwise write the file out while its slow start of the pod goes on.
    lab.ssh("v1", "sync; sysctl vm.dirty_expire_centisecs=360000")
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "young"}, "spec": spec})

    def running():
        found = cluster.get("pod", "young")["status"].get("containerStatuses", ())
        return {each["containerID"] for each in found if "running" in each["state"]}

    before = wait_for("the pod", running, 400)
    lab.off("v1")
    lab.on("v1")
    wait_for("the pod to run again", lambda: running() - before, 600, interval=3)
    assert "Deleted /var/lib/cni/results/" in lab.ssh("v1", "journalctl -b -u kubekeel-containerd -o cat").stdout
    cluster.kubectl("delete", "pod", "young", "--force", "--wait=false")
