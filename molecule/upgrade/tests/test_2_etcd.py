"""A newer etcd, while the cluster serves."""

import json

from harness import lab, probe
from harness.cluster import changed, each, etcd_members, pids, restarted
from harness.newer import offer_newer_etcd

SERVERS = ("u1", "u2", "u3")
HOSTS = (*SERVERS, "v1")


def running():
    answers = each(SERVERS, "kubekeel etcdctl endpoint status -w json").values()
    return {json.loads(answer)[0]["Status"]["version"] for answer in answers}


def test_the_members_move_in_turn(cluster):
    version = offer_newer_etcd(cluster)
    assert version not in running()
    before = pids(*HOSTS)
    with probe.writing(cluster, "v1") as writes:
        cluster.play("upgrade")
    assert running() == {version}
    assert writes.failed == []
    units = {unit for _, unit in restarted(before, pids(*HOSTS))}
    assert "etcd" in units
    assert "kubelet" not in units
    assert changed(cluster.play("site")) == set()


def test_a_reinstalled_server_joins_with_the_new_version(cluster):
    version = cluster.variables["keel_etcd_version"]
    lab.wipe("u3")
    cluster.play("site", keel_etcd_version="")
    assert set(etcd_members("u1")) == set(SERVERS)
    assert running() == {version}
