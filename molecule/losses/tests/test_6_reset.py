"""`reset` deletes what is ours, wherever it lies, and nothing else."""

from harness import lab, wait_for
from harness.cluster import BUSYBOX, is_blank

INSIDE = "/var/lib/kubekeel/aside/config-20200101T000000Z-0000/share"


def volume(cluster, name, path):
    """A pod on a1 writes to a local volume."""
    here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["a1"]}]}
    access = {"accessModes": ["ReadWriteOnce"], "storageClassName": name}
    container = {
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-c", "echo precious >/data/file; sleep 9999"],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    specs = {
        "PersistentVolume": {
            **access,
            "capacity": {"storage": "1Gi"},
            "persistentVolumeReclaimPolicy": "Retain",
            "local": {"path": path},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
        },
        "PersistentVolumeClaim": {**access, "resources": {"requests": {"storage": "1Gi"}}},
        "Pod": {"containers": [container], "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]},
    }
    lab.ssh("a1", f"mkdir -p {path}")
    cluster.apply(
        *({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": specs[kind]} for kind in specs)
    )
    wait_for("the pod's file", lambda: lab.ssh("a1", f"cat {path}/file").stdout == "precious\n", 120)


def left(host, *directories):
    return set(lab.ssh(host, f"find {' '.join(directories)} -mindepth 1").stdout.split())


def test_volumes_and_other_files_outlive_a_reset(cluster):
    volume(cluster, "elsewhere", "/srv/volume")
    volume(cluster, "same-disk", "/srv/disk/volume")
    lab.ssh("s1", f"mkdir -p /srv/share {INSIDE}; echo theirs >/srv/share/file; mount --bind /srv/share {INSIDE}")

    lasting = set(lab.ssh("s1", "find /srv/backups -name '*_manual_*' -o -name '*_rotation-*'").stdout.split())
    output = cluster.play("reset", keel_confirm="prod")
    assert lab.ssh("a1", "cat /srv/volume/file /srv/disk/volume/file").stdout == "precious\n" * 2
    assert left("a1", "/srv/disk", "/srv/config", "/srv/logs") == {
        "/srv/disk/volume",
        "/srv/disk/volume/file",
        "/srv/config/sets",
        "/srv/config/sets/lost+found",
    }
    assert left("s1", "/srv/disk", "/srv/etcd", "/srv/backups", "/srv/share") == {
        "/srv/etcd/lost+found",
        "/srv/backups/other_s1_scheduled_20200101T000000Z.db",
        "/srv/share/file",
        *lasting,
    }
    assert "/var/lib/kubelet/volume" in output
    assert is_blank("s1")
    assert is_blank("a1")
    assert lab.ssh("s1", "readlink /var/lib/kubelet /var/lib/kubekeel").stdout == "/srv/disk\n/home/data/kubekeel\n"


def test_a_new_cluster_is_built_in_the_same_places(cluster):
    cluster.play("site")
    assert cluster.ready_nodes() == {"s1", "a1"}
    assert "last-write" not in cluster.kubectl("get", "configmaps")
