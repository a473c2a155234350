"""One inventory never becomes two clusters."""

from harness import lab
from harness.cluster import changed, each, etcd_members, is_blank, stored

SERVERS = ("s1", "s2", "s3")


def test_nothing_is_founded_while_a_server_is_silent(cluster):
    lab.off("s3")
    assert "s3 did not answer and may hold one" in cluster.refused("site")
    lab.on("s3")
    assert "s1, which would found it, is outside --limit" in cluster.refused("site", "--limit", "s2,s3")
    assert set(each(SERVERS, "ls -d /var/lib/kubekeel /opt/kubekeel 2>/dev/null; true").values()) == {""}


def test_another_founders_claim_stops_a_run(cluster):
    assert cluster.module("s2", "claim", founder="s0 (192.0.2.1)")["changed"]
    assert "s2: Another run has claimed it for the founder s0" in cluster.refused("site")
    assert all(map(is_blank, SERVERS))
    assert each(["s3"], "ls /var/lib/kubekeel 2>/dev/null; true") == {"s3": ""}
    cluster.play("reset")


def test_two_runs_at_once_give_one_cluster(cluster):
    other = cluster.inventory_of(server="s3 s2 s1")
    with cluster.started("site") as first, cluster.started("site", inventory=other) as second:
        for run in (first, second):
            assert run.wait(600) == 0, run.log.read_text()
    assert len({stored(host, "trust.json")["cluster_id"] for host in SERVERS}) == 1
    assert set(etcd_members("s3")) == cluster.ready_nodes() == set(SERVERS)
    assert changed(cluster.play("site")) == set()
    cluster.play("reset", keel_confirm=cluster.name)
