"""An etcd member that has voted never starts without its data, also in a cluster of the released collection."""

from harness import lab, wait_for
from harness.cluster import each, etcd_members, journal

SERVERS = ("s1", "s2", "s3")


def has_quorum(host):
    return lab.ssh(host, "kubekeel etcdctl --command-timeout=2s get /kubekeel/lock", check=False).returncode == 0


def test_the_cluster_waits_for_the_only_copy_of_a_write(cluster, old):
    # etcd itself would let in only the member that joined last, which was told of all three.
    joined = each(SERVERS, "journalctl -u kubekeel-etcd -o short-unix _PID=1 --no-pager | grep -m1 -i start")
    keeper, behind, emptied = sorted(SERVERS, key=lambda host: float(joined[host].split()[0]))
    old_id = etcd_members(keeper)[emptied]

    lab.cut(behind)
    write = ("create", "secret", "generic", "acknowledged", "--from-literal=a=b")
    wait_for("the write", lambda: cluster.kubectl(*write, on=keeper, check=False).returncode == 0)
    lab.off(keeper)
    lab.ssh(emptied, "systemctl stop kubekeel-etcd; rm -r /var/lib/kubekeel/etcd")
    lab.mend(behind)
    lab.ssh(emptied, "systemctl start kubekeel-etcd", check=False)
    wait_for("its refusals", lambda: has_quorum(behind) or journal(emptied, "etcd").count("has lost its data") >= 5)
    assert not has_quorum(behind)
    assert "has lost its data" in cluster.module(emptied, "join")["msg"]

    lab.on(keeper)
    wait_for("the write to be back", lambda: cluster.get("secret", "acknowledged", on=behind), 120)
    cluster.play("site")
    assert etcd_members(keeper)[emptied] != old_id
    assert cluster.get("secret", "acknowledged", on=emptied)


def test_a_member_whose_data_is_deleted_while_it_runs_is_replaced(cluster):
    old_id = etcd_members("s1")["s2"]
    lab.ssh("s2", "rm -r /var/lib/kubekeel/etcd/member/wal")
    cluster.play("site", "--limit", "s2")
    assert etcd_members("s1")["s2"] != old_id
    assert lab.ssh("s2", "ls /var/lib/kubekeel/aside/etcd-*/member/snap/db").stdout
