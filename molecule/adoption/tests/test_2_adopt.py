"""A stock cluster is adopted under load, and is then an ordinary one."""

from harness import lab, leaks, remains, wait_for
from harness.cluster import changed, each, etcd_members, pids
from harness.kubeadm import PASSWORD
from harness.newer import offer_newer_etcd

SERVERS = ("s1", "s2", "s3")


def test_adoption_disturbs_neither_writes_nor_workloads(cluster, before):
    before.super_admin = cluster.file(lab.ssh("s1", "cat /etc/kubernetes/super-admin.conf").stdout)
    before.ca_key = lab.ssh("s1", "cat /etc/kubernetes/pki/ca.key").stdout.splitlines()[5]
    assert len(remains.holders(SERVERS, PASSWORD)) >= 2 * len(SERVERS)
    with before.probing() as writes:
        output = cluster.play("adopt", "-vvv", keel_confirm="kubernetes")
    assert writes.share <= 0.005
    before.check_adopted()
    leaks.check(output, leaks.secrets_of(*before.hosts))
    earlier = lab.ssh("s1", f"ls {remains.SNAPSHOTS}/*").stdout.split()
    assert len(earlier) == 2 and all(f"s1: {path}" in output for path in earlier)
    assert "moves from the disk at /var/lib/etcd" in output


def test_etcds_data_has_left_kubeadms_directory(before):
    assert set(each(SERVERS, "ls -A /var/lib/etcd/").values()) == {""}
    places = [place.strip() for place in each(SERVERS, "realpath /var/lib/kubekeel/etcd").values()]
    assert places == ["/var/lib/kubekeel/etcd", "/var/lib/kubekeel/etcd", "/mnt/fast/kubekeel-etcd"]


def test_etcd_gets_its_own_disk_again_as_the_manual_says(cluster, before):
    lab.ssh(
        "s2",
        "systemctl stop kubekeel-etcd && mv /var/lib/kubekeel/etcd/member /var/lib/etcd/ && umount /var/lib/etcd && "
        "sed -i 's| /var/lib/etcd | /var/lib/kubekeel/etcd |' /etc/fstab && systemctl daemon-reload && "
        "mount /var/lib/kubekeel/etcd && systemctl start kubekeel-etcd",
    )
    wait_for("s2 to serve again", lambda: cluster.get("secret", "old", on="s2"), 120)
    assert lab.ssh("s2", "ls /srv/disk").stdout.split() == ["member"]


def test_site_and_adopt_then_change_nothing(cluster, before):
    processes = pids(*before.hosts)
    assert changed(cluster.play("site")) == set()
    assert changed(cluster.play("adopt")) == set()
    assert pids(*before.hosts) == processes
    assert "no way back" in cluster.refused("adopt", keel_adopt_rollback=True, keel_confirm="kubernetes")


def test_rotate_ca_ends_kubeadms_kubeconfigs(cluster, before):
    for kubeconfig in (before.kubeconfig, before.super_admin):
        cluster.kubectl("get", "nodes", kubeconfig=kubeconfig)
    assert remains.holders(SERVERS, before.ca_key)
    cluster.play("rotate_ca")
    assert remains.holders(before.hosts, before.ca_key) == []
    for kubeconfig in (before.kubeconfig, before.super_admin):
        assert "You must be logged in" in cluster.kubectl("get", "nodes", kubeconfig=kubeconfig, check=False).stderr
    assert before.pod_calls_the_api() and not before.token_works()
    server, client = (
        lab.ssh("a1", f"cat /etc/kubekeel/current/pki/{each}-ca.crt").stdout for each in ("server", "client")
    )
    assert server != client


def test_every_host_reboots(cluster, before):
    lab.off(*before.hosts)
    lab.on(*before.hosts)
    wait_for("the old pod to call the API", before.pod_calls_the_api, 240)
    assert lab.ssh("s1", "systemctl is-active kubelet containerd", check=False).stdout.split() == ["inactive"] * 2


def test_a_new_server_joins(cluster):
    lab.up("s4")
    cluster.use(server="s1 s2 s3 s4", agent="a1")
    cluster.play("site")
    wait_for("s4 to be Ready", lambda: "s4" in cluster.ready_nodes(), 120)
    assert set(etcd_members("s4")) == {"s1", "s2", "s3", "s4"}
    assert remains.holders(["s4"], PASSWORD) == []
    assert "--proxy-mode=iptables" in lab.ssh("s4", "systemctl cat kubekeel-proxy").stdout
    cluster.play("remove_node", keel_nodes="s4", keel_confirm="kubernetes")
    cluster.use(server="s1 s2 s3", agent="a1")
    lab.off("s4")


def test_an_upgrade_works(cluster, before):
    version = offer_newer_etcd(cluster)
    cluster.play("upgrade")
    assert lab.ssh("s2", "curl -s http://127.0.0.1:2381/metrics").stdout.count(f'server_version="{version}"') == 1


def test_a_restore_works(cluster, before):
    cluster.play("snapshot")
    cluster.kubectl("create", "configmap", "after")
    cluster.play("restore", keel_snapshot="latest", keel_confirm="kubernetes")
    assert "after" not in cluster.kubectl("get", "configmaps")
    wait_for("the old pod to call the API", before.pod_calls_the_api, 120)
    assert "--proxy-mode=iptables" in lab.ssh("s2", "systemctl cat kubekeel-proxy").stdout
    assert changed(cluster.play("site")) == set()
