"""A full etcd is named, and cured."""

from harness import lab
from harness.cluster import etcdctl

QUOTA = 32 << 20


def fill(key, size=900000):
    put = f"head -c {size} /dev/urandom | kubekeel etcdctl put /filler/{key}"
    lab.ssh("s1", f"for n in $(seq 200); do {put} || break; done", check=False)
    assert "NOSPACE" in etcdctl("s1", "alarm list")


def test_defragment_gives_history_back(cluster):
    cluster.variables["keel_etcd_args"] = {"quota-backend-bytes": QUOTA}
    cluster.play("site")
    fill("same")
    output = cluster.refused("status")
    assert "alarm NOSPACE" in output
    assert "cluster.defragment" in output
    cluster.play("defragment")
    cluster.kubectl("create", "configmap", "after-defragment")


def test_a_larger_quota_makes_room_for_data(cluster):
    fill("large-$n")
    # Large values leave free pages behind, a fifth of the quota. Small ones take their place.
    etcdctl("s1", "defrag --cluster")
    etcdctl("s1", "alarm disarm")
    fill("small-$n", 100000)
    assert "Even defragmented" in cluster.refused("defragment")
    cluster.variables["keel_etcd_args"] = {}
    cluster.play("site")
    assert etcdctl("s1", "alarm list") == ""
    cluster.kubectl("create", "configmap", "after-quota")
    etcdctl("s1", "del --prefix /filler/")
