import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.backups import copies
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.restore import snapshot
from fakes import etcd
from fakes.cluster import SINGLE, Cluster, running

S3 = {"s3_url": "s3://bucket", "snapshot_retention": 1}


def with_s3():
    cluster = running(SINGLE)
    settings = {**cluster.settings, **S3}
    del settings["token"]
    cluster["s1"].module("join", settings=settings, s3_access_key="access", s3_secret_key="secret")
    return cluster


def fill_quota(cluster):
    etcd.commit(etcd.majority(cluster["s1"].service(units.DATASTORE)), over_quota=True)


@pytest.mark.parametrize(
    ("damage", "refusal"),
    [
        (lambda data: data[:-1], "truncated or damaged"),
        (lambda data: b"some other file, long enough", "is not an etcd snapshot"),
        (lambda data: running(SINGLE, pod_cidr="10.50.0.0/16").run().snapshot(), "belong to another cluster"),
    ],
)
def test_a_bad_snapshot_stops_no_service(single, damage, refusal):
    with pytest.raises(KeelError, match=f"(?s){refusal}.*No service was stopped"):
        single.run().restore(damage(single.run().snapshot()))
    assert single.ready_nodes() == {"s1", "a1"}


def test_too_little_room_stops_no_service(single):
    data, single["s1"].disk.free = single.run().snapshot(), 1 << 20
    with pytest.raises(KeelError, match=r"1 MiB are free.*No service was stopped"):
        single.run().restore(data)


def test_a_survivor_keeps_the_last_write_and_a_cluster_with_quorum_is_not_recovered(cluster):
    last = cluster.create("Secret", "last")
    with pytest.raises(KeelError, match="still has quorum"):
        cluster.run().restore("survivor")
    for name in ("s1", "s2"):
        cluster[name].power_off()
        del cluster.inventory[name]
    cluster.run().restore("survivor")
    assert cluster.api.get(last)
    assert (set(cluster.members), cluster.ready_nodes()) == ({"s3"}, {"s3", "a1"})


@pytest.mark.parametrize("rebooted", [False, True])
def test_the_only_server_comes_back_at_a_new_address(single, rebooted):
    last, server = single.create("Secret", "last"), single["s1"]
    server.ip = "192.0.2.99"
    if rebooted:
        server.power_off()
        server.power_on()
    single.run().restore("survivor")
    assert single.api.get(last)
    assert (single.state("s1").node.ip, single.ready_nodes()) == ("192.0.2.99", {"s1", "a1"})


def test_a_snapshot_from_over_the_quota_restores_without_its_alarm(single):
    fill_quota(single)
    assert "had the alarm NOSPACE" in str(single.run().restore(single.run().snapshot()).warnings)
    assert single.api.get(single.create("Secret", "after"))


def test_blank_hosts_restore_the_latest_from_s3_with_the_token_alone():
    lost = with_s3()
    kept = lost.create("Secret", "kept")
    lost["s1"].module("snapshot")
    cluster = Cluster("n1=server")
    with pytest.raises(KeelError, match="nor does keel_s3_url"):
        cluster.run(**S3).restore("latest")
    cluster.world.bucket.update(lost.world.bucket)
    with pytest.raises(KeelError, match="only with the server token"):
        cluster.run(token=None, **S3).restore("latest")
    assert "not in the inventory: a1" in str(cluster.run(**S3).restore("latest").warnings)
    assert cluster.api.get(kept)


def test_the_schedule_keeps_the_new_one_and_those_of_an_earlier_cluster_even_over_the_quota():
    cluster = with_s3()
    server, bucket = cluster["s1"], cluster.world.bucket
    earlier_cluster = "prod_s1_scheduled_20200101T000000Z_c0.db"
    from_the_future = f"prod_s1_scheduled_29990101T000000Z_{cluster.record.cluster_id[:8]}.db"
    bucket.update({f"s3://bucket/{name}": b"" for name in (earlier_cluster, from_the_future)})
    for name in (earlier_cluster, from_the_future, "prod_s1_scheduled_20200101T000000Z.db"):
        server.disk.put(f"{layout.SNAPSHOTS}/{name}")
    fill_quota(cluster)
    assert not snapshot.is_due(server.host, cluster.state("s1"))
    cluster.world.now += cluster.state("s1").config.settings.snapshot_interval
    assert snapshot.is_due(server.host, cluster.state("s1"))
    snapshot.run_scheduled(server.host, cluster.state("s1"))
    copies.copy_next(server.host, cluster.state("s1"))
    kept = [path.name for path in server.disk.glob(layout.SNAPSHOTS, "*")]
    assert kept == [url.removeprefix("s3://bucket/").removesuffix(".age") for url in bucket]
    assert (len(kept), earlier_cluster in kept, from_the_future in kept) == (2, True, False)
