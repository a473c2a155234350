"""`site` heals one node whose files, services or etcd data are damaged."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes import cluster as clusters
from fakes import systemd


def removing(path):
    return lambda machine: machine.disk.drop(path)


def garbling(path):
    return lambda machine: machine.disk.put(path, '{"form')


DAMAGE = {
    "link": removing(layout.CURRENT),
    "all configuration": removing(layout.CONFIG),
    "identity": removing(layout.IDENTITY),
    "garbled identity": garbling(layout.IDENTITY),
    "password": removing(layout.PASSWORD),
    "garbled password": garbling(layout.PASSWORD),
    "unit": garbling(layout.current("units/kubekeel-kubelet.service")),
    "certificates": removing(layout.current("pki")),
    **{name: garbling(layout.current(name)) for name in ("trust.json", "node-config.json", "directory.json")},
    "key": garbling(layout.current("pki/kubelet.key")),
}


def assert_whole(cluster, name):
    cluster[name].power_off()
    cluster[name].power_on()
    cluster.settle()
    status = cluster.run().status()
    assert (status["problems"], status["notices"]) == ([], [])
    assert not any(cluster.run().site().changes.values())


@pytest.mark.parametrize("name", ["s1", "a1"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_site_rebuilds_damaged_state(cluster, name, damage):
    members, secret = cluster.members, cluster.create("Secret", "kept")
    DAMAGE[damage](cluster[name])
    cluster.world.changed()
    assert any(each.startswith(f"{name}: ") for each in cluster.run().status()["problems"])
    before = cluster.world.writes
    assert cluster.run(check_mode=True).site().changes[name]
    assert cluster.world.writes == before
    changes = cluster.run().site().changes
    assert changes[name]
    assert cluster.members == members
    assert cluster.api.get(secret)
    assert_whole(cluster, name)


@pytest.mark.parametrize("damage", sorted(set(DAMAGE) - {"all configuration"}))
def test_the_only_server_is_rebuilt_from_its_own_disk(single, damage):
    cluster_id = single.record.cluster_id
    DAMAGE[damage](single["s1"])
    single.world.changed()
    single.run().site()
    assert single.record.cluster_id == cluster_id
    assert_whole(single, "s1")


def test_the_only_server_without_its_keys_is_told_a_way_that_works(single):
    secret, snapshot = single.create("Secret", "kept"), single.run().snapshot()
    cluster_id = single.record.cluster_id
    single["s1"].disk.drop(layout.CONFIG)
    with pytest.raises(KeelError, match=r"Copy the newest snapshot .* reset the servers"):
        single.run().site()
    with pytest.raises(KeelError, match=f"set keel_confirm={cluster_id}"):
        single.run(limit=["s1"]).reset()
    single.run(limit=["s1"]).play("reset", confirm=cluster_id)
    single.run().restore(snapshot)
    assert single.api.get(secret)


@pytest.mark.parametrize("damage", ["link", "all configuration", "garbled identity"])
def test_a_damaged_host_blocks_no_work_and_can_be_removed(cluster, damage):
    DAMAGE[damage](cluster["s1"])
    assert "s1: " in (status := cluster.run().status())["problems"][0]
    assert "state is damaged" in status["problems"][0]
    assert "cluster.site" in status["next_step"]
    assert cluster.run().snapshot()
    with pytest.raises(KeelError, match="Run site, which rebuilds it"):
        cluster["s1"].module("join")
    cluster.run().remove_node("s1")
    assert set(cluster.members) == {"s2", "s3"}
    assert cluster.state("s1") is None


@pytest.mark.parametrize("digests", ["noise", None])
def test_damaged_digests_are_written_again_and_restart_nothing(cluster, digests):
    path, disk = layout.current(".sha256"), cluster["a1"].disk
    before = disk.read(path)
    disk.put(path, digests) if digests else disk.drop(path)
    assert cluster.run().status()["healthy"] == (digests is None)
    assert not any(cluster.run().site().changes.values())
    assert disk.read(path) == before


def test_lost_settings_are_taken_from_the_inventory():
    cluster = clusters.running(clusters.SINGLE, snapshot_retention=9)
    cluster["s1"].disk.drop(layout.current("node-config.json"))
    cluster.run().site()
    assert cluster.state("s1").config.settings.snapshot_retention == 9


def damage_etcd(machine):
    machine.systemd.act("stop", [units.service(units.DATASTORE)])
    machine.disk.put(f"{layout.ETCD_DATA}/member/wal/0.wal", "noise")


def test_a_member_whose_data_is_damaged_is_replaced(cluster):
    before, secret = cluster.members, cluster.create("Secret", "kept")
    damage_etcd(cluster["s2"])
    cluster.run().site()
    assert {name for name, member in cluster.members.items() if member.id != before[name].id} == {"s2"}
    assert [cluster["s2"].disk.read(each) for each in cluster["s2"].disk.glob(layout.ASIDE, "etcd-*/*/wal/*")] == [
        "noise"
    ]
    assert cluster["s2"].host.kube.get(secret)
    assert_whole(cluster, "s2")


@pytest.mark.parametrize("obstacle", ["no quorum", "full disk"])
def test_a_crashing_member_keeps_its_data_where_a_new_one_would_not_help(cluster, obstacle):
    damage_etcd(cluster["s2"])
    if obstacle == "no quorum":
        cluster["s3"].power_off()
    else:
        cluster["s2"].disk.free = 1 << 20
    with pytest.raises(KeelError, match="does not stay up"):
        cluster.run().site()
    assert cluster["s2"].disk.read(f"{layout.ETCD_DATA}/member/wal/0.wal") == "noise"
    assert units.service(units.DATASTORE) in cluster["s2"].systemd.crashing, "It must keep trying to start."


@pytest.mark.parametrize(
    ("name", "service"),
    [
        ("a1", units.KUBELET),
        ("a1", units.CONTAINERD),
        ("s1", units.JOIN),
        ("s2", units.APISERVER),
        ("s3", units.DATASTORE),
    ],
)
def test_a_hung_service_is_named_and_restarted(cluster, name, service):
    cluster[name].service(service).ready_at += 10**6
    cluster.world.changed()
    assert f"{units.service(service)} runs, and fails its health check" in str(cluster.run().status()["problems"])
    assert f"restart {units.service(service)}" in cluster.run().site().changes[name]
    assert cluster.run().status()["healthy"]


def test_a_slow_start_is_not_blamed_on_the_setting(single, monkeypatch):
    monkeypatch.setitem(systemd._START_SECONDS, units.APISERVER, 10)
    arguments = {"settings": {"apiserver_args": {"v": 2}}, "health_timeout": "1s"}
    with pytest.raises(KeelError, match=r"not healthy after 1 s \(.*readyz did not answer\)") as error:
        single["s1"].module("join", **arguments)
    assert "raise keel_health_timeout" in str(error.value)
    assert single["s1"].module("join", **{**arguments, "health_timeout": "1m"}).changes


def kubelet_of(machine):
    return next(str(path) for path in machine.disk.glob(layout.PROGRAMS, "*/*/kubelet"))


def test_a_binary_that_was_written_to_is_installed_again(cluster):
    path = kubelet_of(cluster["a1"])
    cluster["a1"].disk.put(path, "cut short")
    assert cluster.run().status()["problems"] == [f"a1: {path} is missing or damaged"]
    cluster.run().site()
    assert cluster["a1"].disk.read(path) == ""
    assert_whole(cluster, "a1")


def test_a_binary_with_only_another_time_stays(cluster):
    cluster["a1"].disk.node(kubelet_of(cluster["a1"])).modified += 5
    assert not any(cluster.run().site().changes.values())


@pytest.mark.parametrize("stopped", [False, True])
def test_a_lost_image_is_imported_again(cluster, stopped):
    machine = cluster["a1"]
    machine.disk.put(f"{layout.IMAGES}/pause.tar")
    cluster.run().site()
    machine.host.containers.imported.clear()
    assert cluster.run().status()["problems"] == ["a1: containerd has lost pause.tar"]
    machine.systemd.act("stop", [units.service(units.CONTAINERD)] if stopped else [])
    cluster.run().site()
    assert machine.host.containers.imported == ["pause.tar"]
