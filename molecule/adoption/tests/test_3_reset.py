"""`kubeadm reset` on adopted hosts, which is last because it ends their pods."""

from harness import lab, wait_for
from harness.cluster import each, etcd_members

SERVERS = ("s1", "s2", "s3")


def test_kubeadm_reset_leaves_etcds_data(cluster, before):
    each(SERVERS, "mkdir -p /var/lib/etcd/ && touch /var/lib/etcd/in-reach && kubeadm reset --force")
    assert set(each(SERVERS, "ls -A /var/lib/etcd/").values()) == {""}
    lab.off(*SERVERS)
    lab.on(*SERVERS)
    for server in SERVERS:
        wait_for(f"{server} to have the Secret", lambda on=server: cluster.get("secret", "old", on=on), 120)
    assert set(etcd_members("s1")) == set(SERVERS)
