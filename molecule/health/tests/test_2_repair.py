"""`site` heals one node, and a damaged one blocks no work on the others."""

import tarfile

from harness import lab, leaks
from harness.cluster import changed, etcd_members, pids, restarted


def test_damaged_hosts_block_nothing(cluster):
    secrets = leaks.secrets_of("s1", "s2", "s3")
    lab.ssh("a1", "rm /etc/kubekeel/current")
    lab.ssh("s1", "rm -r /etc/kubekeel")
    assert "a1: its state is damaged" in " ".join(cluster.refused("status").split())
    assert "The snapshot is verified" in cluster.play("snapshot")
    assert "_manual_" in cluster.play("snapshot", keel_snapshot_action="list")

    path = cluster.directory / "report.tar.gz"
    cluster.play("diagnose", keel_diagnose_dest=str(path))
    with tarfile.open(path) as archive:
        texts = {entry.name: archive.extractfile(entry).read().decode() for entry in archive}
    assert "state is damaged" in texts["s1/checks.txt"]
    assert "etcd survives" in texts["s2/cluster.txt"]
    assert "kubelet" in texts["a1/logs/kubelet.txt"]
    leaks.check("".join(texts.values()), secrets)


def test_site_rebuilds_them(cluster):
    members = etcd_members("s2")
    cluster.play("site")
    assert etcd_members("s1") == members
    assert changed(cluster.play("site")) == set()


def test_a_member_with_damaged_data_is_replaced_and_hung_services_restart(cluster):
    members, before = etcd_members("s1"), pids("a1")
    cluster.kubectl("create", "configmap", "kept")
    lab.ssh("s2", "systemctl stop kubekeel-etcd; head -c 65536 /dev/urandom >/var/lib/kubekeel/etcd/member/snap/db")
    lab.ssh("s2", "systemctl start kubekeel-etcd", check=False)
    lab.ssh("a1", "systemctl kill --kill-whom=main --signal=STOP kubekeel-containerd")
    cluster.play("site")
    assert {name for name, member in etcd_members("s2").items() if member != members[name]} == {"s2"}
    assert lab.ssh("s2", "stat -c %s /var/lib/kubekeel/aside/etcd-*/member/snap/db").stdout.strip() == "65536"
    assert "kept" in cluster.kubectl("get", "configmaps", on="s2")
    assert ("a1", "containerd") in restarted(before, pids("a1"))


def test_programs_images_and_links_come_back(cluster):
    images = "ctr --address /run/containerd/containerd.sock -n k8s.io images"
    lab.ssh("a1", f"{images} rm lab.local/pause:1; rm -r /opt/cni/bin /etc/systemd/system/kubekeel-lb.service")
    lab.ssh("s3", "systemctl stop kubekeel-scheduler; truncate -s 1M /opt/kubekeel/kubernetes/*/kube-scheduler")
    output = " ".join(cluster.refused("status").split())
    assert "containerd has lost lab.local/pause:1" in output
    assert "kube-scheduler is missing or damaged" in output
    assert changed(cluster.play("site")) == {"a1", "s3"}
    lab.ssh("a1", "test -e /etc/systemd/system/kubekeel-lb.service")
    cluster.pod("after-repair", "a1")
