"""Every test of this scenario runs on hosts whose directories are links and mounts."""

from harness import lab

SERVER = """
mkdir -p /home/data/kubekeel /srv/etcd/lost+found /srv/backups /srv/staging /srv/audit /srv/disk
ln -s /home/data/kubekeel /var/lib/kubekeel
ln -s /srv/backups /var/lib/kubekeel/snapshots
ln -s /srv/staging /var/lib/kubekeel/restore
ln -s /srv/audit /var/log/kubekeel
ln -s /srv/disk /var/lib/kubelet
echo theirs >/srv/backups/other_s1_scheduled_20200101T000000Z.db
mkdir /var/lib/kubekeel/etcd
echo '/srv/etcd /home/data/kubekeel/etcd none bind' >>/etc/fstab
mount -a
ip address add 192.168.77.210/24 dev eth0
"""
AGENT = """
mkdir -p /etc/kubekeel /srv/config/sets/lost+found /srv/programs/images/lost+found /srv/disk
ln -s /srv/programs /opt/kubekeel
mkdir /srv/logs
ln -s /srv/logs /var/log/pods
ln -s /srv/disk /var/lib/kubelet
echo '/srv/config /etc/kubekeel none bind' >>/etc/fstab
mount -a
"""


def test_a_cluster_is_built_on_links_and_mounts(cluster):
    lab.ssh("s1", "sh -e", stdin=SERVER)
    lab.ssh("a1", "sh -e", stdin=AGENT)
    cluster.play("site", keel_cluster_name="prod")
    cluster.check_network("web", ["s1"], client="a1")
    cluster.remove_pods()
    assert lab.ssh("s1", "ls /srv/etcd/member /srv/audit").stdout.split()[1:] == [
        "audit.log",
        "/srv/etcd/member:",
        "snap",
        "wal",
    ]
    assert lab.ssh("a1", "test -d /srv/config/sets/lost+found", check=False).returncode == 0


def test_a_node_whose_configuration_is_on_another_disk_boots_alone(cluster):
    lab.off("a1")
    lab.on("a1")
    cluster.pod("after-the-boot", "a1")
    cluster.remove_pods()
