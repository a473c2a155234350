"""`site` heals one node, and a damaged one blocks no work on the others."""

import tarfile
import time

from harness import lab, leaks, wait_for
from harness.cluster import block, changed, etcd_members, pids, restarted, unblock

SERVERS = ("s1", "s2", "s3")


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
    lab.ssh("a1", "systemctl kill --signal=STOP kubekeel-lb")
    cluster.play("site")
    assert {name for name, member in etcd_members("s2").items() if member != members[name]} == {"s2"}
    assert lab.ssh("s2", "stat -c %s /var/lib/kubekeel/aside/etcd-*/member/snap/db").stdout.strip() == "65536"
    assert "kept" in cluster.kubectl("get", "configmaps", on="s2")
    assert {("a1", "containerd"), ("a1", "lb")} <= restarted(before, pids("a1"))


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


def test_a_drain_outlasts_a_gap_in_the_api(cluster):
    cluster.guarded_pod("a1")
    with cluster.started("reboot", "--limit", "a1") as run:
        wait_for("the drain", lambda: cluster.get("node", "a1")["spec"].get("unschedulable"))
        for server in SERVERS:
            block(server, "tcp dport 6444 reject with tcp reset")
        # The drain asks once a second.
        time.sleep(3)
        unblock(*SERVERS)
        cluster.kubectl("delete", "deployment/guarded", "poddisruptionbudget/guarded")
        assert run.wait(400) == 0, run.log.read_text()
