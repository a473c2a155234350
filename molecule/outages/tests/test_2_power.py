"""A container's page cache survives a power cut, so the files that a real one can empty are emptied here by hand."""

import pytest

from harness import lab, wait_for

CONTAINERD = "/var/lib/containerd/io.containerd"
# All that the three have written, but for containerd's databases and archives, which it syncs, and pods' own data.
UNSYNCED = (
    f"/var/lib/cni /etc/cni/net.d /var/lib/kubelet {CONTAINERD}.grpc.v1.cri "
    f"{CONTAINERD}.snapshotter.v1.overlayfs/snapshots"
)
EMPTIED = {"unsynced files": UNSYNCED, "a database": f"{CONTAINERD}.metadata.v1.bolt"}


def container(cluster):
    (found,) = cluster.get("pod", "survivor")["status"]["containerStatuses"]
    return found


@pytest.mark.parametrize("what", EMPTIED)
def test_a_node_starts_its_pods_again_alone(cluster, what):
    cluster.pod("survivor", "s3")
    before = wait_for("the pod", lambda: container(cluster)["ready"] and container(cluster)["containerID"])
    stop = "systemctl stop kubekeel-sync kubekeel-kubelet kubekeel-containerd; systemctl kill -s KILL kubepods.slice"
    emptied = lab.ssh("s3", f"{stop}; find {EMPTIED[what]} -type f -size +0 -print -exec truncate -s 0 {{}} +").stdout
    assert ("/var/lib/cni/results/" if what == "unsynced files" else "meta.db") in emptied
    lab.off("s3")
    lab.on("s3")
    wait_for("the pod", lambda: container(cluster)["ready"] and container(cluster)["containerID"] != before, 150)
    assert cluster.kubectl("exec", "survivor", "--", "echo", "whole") == "whole\n"
    wait_for("a healthy node", lambda: lab.ssh("s3", "kubekeel status"))


def test_status_fails_while_a_node_cannot_start_a_pod(cluster):
    # containerd has its own copy of the package's runc, and would fall back to the package's.
    places = lab.ssh("s3", "find /opt/kubekeel /usr/bin /usr/sbin -name runc").stdout.split()
    lab.ssh("s3", " && ".join(f"mv {path} {path}.gone" for path in places))
    output = " ".join(cluster.refused("status").split())
    assert "s3: it cannot start a pod" in output and "runc" in output
    lab.ssh("s3", " && ".join([*(f"mv {path}.gone {path}" for path in places), "mv /opt/cni/bin/bridge /root"]))
    for _ in range(3):
        output = lab.ssh("s3", "kubekeel status", check=False).stdout
        assert "it cannot start a pod" in output and "bridge" in output
    trials = "ctr -n k8s.io containers list -q 'labels.\"kubekeel.cluster/trial\"==true'"
    assert len(lab.ssh("s3", trials).stdout.split()) <= 1
    lab.ssh("s3", "mv /root/bridge /opt/cni/bin/bridge")
    assert "The cluster is healthy." in cluster.play("status")
    assert lab.ssh("s3", trials).stdout == ""
