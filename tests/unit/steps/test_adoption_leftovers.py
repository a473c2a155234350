"""After `finish`, nothing of the cluster depends on kubeadm's directory, and nothing is stored as kubeadm stored it."""

import functools
import json
import pickle
from unittest import mock

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.adoption import etcd_home, leftovers
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import retention
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.retiring import (
    scrubbing,
    tidying,
)
from fakes import etcd, kubeadm_cluster, playbooks
from fakes.cluster import SINGLE, SPLIT, STACKED
from fakes.disk import Directory, Link
from fakes.kubeadm_cluster import PKI

THEIRS = "/var/lib/etcd"
DAY = 86400


def stored(cluster):
    return {each.value for each in cluster.etcd.read("/registry/secrets/").values()}


def holders(machine, secret):
    roots = ("/etc/kubernetes", f"{layout.CONFIG}/sets", layout.ASIDE, layout.ADOPTION)
    return [path for root in roots for path, text in machine.disk.read_tree(root).items() if secret in text]


def check_survives_a_reset(cluster):
    for name in cluster.members:
        disk = cluster[name].disk
        assert disk.glob(THEIRS, "*") == [] and not disk.glob(layout.DATA, ".etcd*")
        disk.drop(THEIRS)
        cluster[name].power_off()
    for machine in cluster.world.machines.values():
        if not machine.is_on:
            machine.power_on()
    cluster.settle()
    assert len(cluster.serving(units.DATASTORE)) == len(cluster.members)
    assert cluster.api.get("/api/v1/namespaces/default/secrets/old")["data"]


def on_a_disk(cluster, mount, place=THEIRS):
    disk = cluster["s1"].disk
    if place != THEIRS:
        disk.put(place, disk.node(THEIRS))
        disk.drop(THEIRS)
        disk.put(THEIRS, Link(place))
    disk.mounts.append(mount)
    return disk


@pytest.mark.parametrize("hosts", [STACKED, SINGLE, SPLIT])
def test_finish_moves_the_data_and_scrubs_it(hosts):
    cluster = kubeadm_cluster.running(hosts)
    before = stored(cluster)
    cluster.run().adopt()
    for name in cluster.members:
        assert not before & set(etcd.earlier_values(cluster[name]))
        assert cluster[name].disk.link_target(layout.ETCD_DATA) == ""
    check_survives_a_reset(cluster)


def test_a_directory_that_is_a_mount_is_left_for_another_disk_if_that_has_room():
    cluster = kubeadm_cluster.running(SINGLE)
    disk = on_a_disk(cluster, THEIRS)
    found = cluster["s1"].module("node_info", kubeadm=True).values["node"]["kubeadm"]
    assert f"moves from the disk at {THEIRS}" in "".join(found["notes"])
    cluster.run(adopt_until="nodes").adopt()
    disk.free = 1 << 20
    with pytest.raises(KeelError, match=r"lacks the \d+ MiB"):
        cluster.run().adopt()
    assert cluster.serving(units.APISERVER)
    disk.free = 100 << 30
    assert f"moves from the disk at {THEIRS}" in "".join(cluster.run().adopt().warnings)
    check_survives_a_reset(cluster)


def test_data_on_a_larger_disk_stays_on_it():
    cluster = kubeadm_cluster.running(SINGLE)
    disk = on_a_disk(cluster, "/mnt/fast", "/mnt/fast/etcd")
    cluster.run().adopt()
    assert str(disk.resolve(layout.ETCD_DATA)) == "/mnt/fast/kubekeel-etcd"
    check_survives_a_reset(cluster)


@pytest.mark.parametrize("mount", [None, THEIRS, "/mnt/fast"])
@pytest.mark.parametrize("power_cut", [False, True])
def test_a_move_that_is_cut_short_at_any_write_loses_nothing(mount, power_cut):
    for number in range(1, 24):
        cluster = adopted_by_the_release(SINGLE, mount)
        playbooks.killed_at(cluster.run(), lambda run: run.task("s1", "join"), number)
        if power_cut:
            cluster["s1"].power_off()
            cluster["s1"].power_on()
            cluster.settle()
            assert cluster.api.get("/api/v1/namespaces/default/secrets/old")["data"]
        cluster.run().site()
        check_survives_a_reset(cluster)


def test_adopt_goes_on_where_etcd_was_left_stopped():
    cluster = kubeadm_cluster.running(SINGLE)
    cluster.run(adopt_until="nodes").adopt()
    cluster["s1"].module("adoption", state="committed")
    with mock.patch.object(tidying, "run", return_value=()):
        cluster["s1"].module("join")
    cluster["s1"].systemd.act("stop", map(units.service, (units.APISERVER, units.DATASTORE)))
    cluster.run().adopt()
    check_survives_a_reset(cluster)


@functools.cache
def _adopted_by_the_release(hosts, mount):
    cluster = kubeadm_cluster.running(hosts)
    if mount:
        on_a_disk(cluster, mount, THEIRS if mount == THEIRS else f"{mount}/etcd")
    with (
        mock.patch.object(tidying, "run", return_value=()),
        mock.patch.object(scrubbing, "left", return_value=[]),
        mock.patch.object(etcd_home, "is_exposed", return_value=False),
        mock.patch.object(leftovers, "kubeadm_files", return_value=()),
    ):
        cluster.run().adopt()
    cluster.settle()
    cluster.world.memo.clear()
    return pickle.dumps(cluster)


def adopted_by_the_release(hosts, mount=None):
    """It did none of these steps."""
    return pickle.loads(_adopted_by_the_release(hosts, mount))


def encryption_key(cluster):
    (resource,) = json.loads(cluster["s1"].disk.read(f"{PKI}/encryption.json"))["resources"]
    return resource["providers"][0]["secretbox"]["keys"][0]["secret"]


def test_site_mends_a_cluster_that_the_release_has_adopted():
    theirs, cluster = kubeadm_cluster.running(STACKED), adopted_by_the_release(STACKED)
    before, key = stored(theirs), encryption_key(theirs)
    assert holders(cluster["s2"], key) and before & set(etcd.earlier_values(cluster["s2"]))
    assert "move etcd's data" in "".join(cluster.run(check_mode=True).site().changes["s2"])
    cluster.run().site()
    for name in cluster.members:
        assert not holders(cluster[name], key) and not before & set(etcd.earlier_values(cluster[name]))
    assert not any(cluster.run().site().changes.values())
    check_survives_a_reset(cluster)


def test_a_link_of_the_operators_is_left_alone():
    cluster = adopted_by_the_release(SINGLE)
    disk = cluster["s1"].disk
    disk.put("/mnt/own", disk.node(THEIRS))
    disk.put(THEIRS, Directory())
    disk.drop(layout.ETCD_DATA)
    disk.put(layout.ETCD_DATA, Link("/mnt/own"))
    cluster.run().site()
    assert disk.link_target(layout.ETCD_DATA) == "/mnt/own"


def test_the_earlier_snapshots_and_kubeadms_keys_are_named_and_expire():
    cluster = kubeadm_cluster.running(SINGLE)
    server, key = cluster["s1"], encryption_key(cluster)
    own = [f"{THEIRS}/backup.db", "/etc/kubernetes/tmp/kubeadm-backup-etcd-2026"]
    for path in own:
        server.disk.put(path)
    cluster.run().adopt()
    named = server.module("adoption", state="retired").values
    assert sorted(named["expiring"]) == list(map(str, server.disk.glob(layout.SNAPSHOTS, "*")))
    assert [key in server.disk.read(path) for path in named["expiring"]] == [False, False, True]
    assert (named["kept"], holders(server, key)) == (own, [])
    cluster.world.now += 6 * DAY
    assert retention.expired(server.host, cluster.state("s1")) == []
    cluster.world.now += 2 * DAY
    assert list(map(str, retention.expired(server.host, cluster.state("s1")))) == named["expiring"]


def test_kubeadms_keys_stay_aside_until_a_rotation():
    cluster = kubeadm_cluster.running(STACKED)
    key = cluster["s2"].disk.read(f"{PKI}/ca.key")
    cluster.run().adopt()
    assert cluster["s2"].disk.glob(layout.ASIDE, "adoption-*/**/ca.key")
    cluster.run().rotate()
    assert [name for name in cluster.inventory if holders(cluster[name], key)] == []
    assert cluster["a1"].disk.glob(layout.ASIDE, "**/kubelet.conf") == []
