from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import retention

DAY = 86400


def names(machine, folder):
    return [path.name for path in machine.disk.glob(folder, "*")]


def an_hour_later(cluster):
    cluster.world.now += 3600
    cluster.world.changed()
    cluster.settle()


def test_the_version_before_stays_and_so_does_a_prepared_one(single):
    for version in ("1.31.9", "1.32.2", "1.32.10", "1.34.3"):
        single["a1"].disk.put(layout.program("kubernetes", version, "kubelet"))
    an_hour_later(single)
    assert names(single["a1"], f"{layout.PROGRAMS}/kubernetes") == ["v1.32.10", "v1.33.4", "v1.34.3"]


def test_the_newest_three_of_each_kind_and_all_young_ones_stay_aside(single):
    old = [f"etcd-2020010{day}T000000Z-abcd" for day in range(1, 6)]
    others = ["config-20190101T000000Z-abcd", "notes", *(f"node.json-2027011{day}T000000Z-abcd" for day in range(5))]
    for name in (*old, *others):
        single["s1"].disk.put(f"{layout.ASIDE}/{name}/file")
    an_hour_later(single)
    assert set(names(single["s1"], layout.ASIDE)) == {*old[2:], *others}


def test_only_this_clusters_snapshots_of_upgrades_and_rotations_expire(single):
    machine, suffix = single["s1"], single.record.cluster_id[:8]
    kinds = (
        f"prod_s1_upgrade_2020010{{}}T000000Z_{suffix}.db",
        f"rotation-1-{{}}-stage_{suffix}.db",
        f"prod_s1_manual_2020010{{}}T000000Z_{suffix}.db",
        "rotation-1-{}-stage_ffffffff.db",
    )
    for kind in kinds:
        for day in range(1, 6):
            machine.disk.put(f"{layout.SNAPSHOTS}/{kind.format(day)}")
            machine.disk.node(f"{layout.SNAPSHOTS}/{kind.format(day)}").modified = day * DAY
    expired = {path.name for path in retention.expired(machine.host, single.state("s1"))}
    assert expired == {kind.format(day) for kind in kinds[:2] for day in (1, 2)}
    single.run().rotate(parts=["etcd"], until="trust")
    assert retention.expired(machine.host, single.state("s1")) == []


def test_snapshots_are_listed_without_quorum(cluster):
    path = cluster["s1"].module("snapshot").values["path"]
    for name in ("s2", "s3"):
        cluster[name].power_off()
    assert [each["path"] for each in cluster["s1"].module("snapshot", state="listed").values["snapshots"]] == [path]
