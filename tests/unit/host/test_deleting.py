"""No deletion crosses a mount, and our directories may be links. The scenario `losses` has real mounts."""

import errno
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import files
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import aside, revisions
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import node_data
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node.salvage import Salvaged
from builders import S1, paper_record

HOST = Host()
NODE = SimpleNamespace(node=S1, trust=paper_record())
POD = "pods/b0973200-1ff9-4a55-9952-54a4be7c7d70"


@pytest.fixture
def mounted(monkeypatch):
    points = []
    monkeypatch.setattr(HOST.disk, "mount_points", lambda: list(map(str, points)))
    return points


@pytest.fixture
def disk(tmp_path):
    return files.directory(HOST.disk, tmp_path / "another disk")


def fill(root, *names):
    for name in names:
        files.write(HOST.disk, Path(root, name), name)


def content(root):
    return {str(path.relative_to(root)) for path in Path(root).rglob("*") if path.is_file()}


def test_the_mount_table_is_read_with_its_escapes(monkeypatch):
    assert "/proc" in HOST.disk.mount_points()
    table = b"1 2 0:3 / /mnt/a\\040b\\012\xff rw - tmpfs none rw\n"
    monkeypatch.setattr(Path, "read_bytes", lambda _: table)
    assert list(map(os.fsencode, HOST.disk.mount_points())) == [b"/mnt/a b\n\xff"]


def test_a_mount_behind_a_link_is_not_entered(mounted, disk):
    fill(disk, f"{POD}/volumes/pv/precious", f"{POD}/volumes/pv2/junk", f"{POD}/etc-hosts")
    files.link(HOST.disk, layout.KUBELET_DATA, str(disk))
    mounted.append(disk / POD / "volumes/pv")
    files.remove(HOST.disk, f"{layout.KUBELET_DATA}/pods")
    assert content(disk) == {f"{POD}/volumes/pv/precious"}


def test_a_link_is_not_followed(disk, tmp_path):
    fill(disk, "precious")
    files.link(HOST.disk, tmp_path / "ours/link", str(disk))
    files.remove(HOST.disk, tmp_path / "ours")
    assert (content(disk), (tmp_path / "ours").exists()) == ({"precious"}, False)


def test_only_the_pods_mounts_are_unmounted_and_a_busy_one_stops_all(mounted, disk, monkeypatch):
    fill(disk, f"{POD}/volumes/pv/precious", "own/precious")
    files.link(HOST.disk, layout.KUBELET_DATA, str(disk))
    mounted += [disk, disk / "own", disk / POD / "volumes/pv"]
    ran = []
    monkeypatch.setattr(HOST.disk, "unmount", ran.append)
    with pytest.raises(KeelError, match="volumes/pv is still mounted, so no data was deleted"):
        node_data.unmount_pods(HOST.disk, node_data.of_pods(HOST.disk, 0))
    assert ran == [str(mounted[2])]


def test_a_shared_directory_keeps_the_snapshots_of_others(disk):
    ours = ("prod_s1_upgrade_20260101T000000Z.db", "prod_s1_scheduled_20260101T000000Z_c1.db")
    theirs = {
        "prod_s2_scheduled_20260101T000000Z_c1.db",
        "prod_s1_scheduled_20260101T000000Z_c0.db",
        "rotation-1-2-stage_c1.db",
        "monday.db",
    }
    fill(disk, *ours, *theirs)
    files.link(HOST.disk, layout.SNAPSHOTS, str(disk))
    left = node_data.delete(HOST.disk, node_data.with_snapshots(HOST.disk, Salvaged(None, NODE, "")))
    assert content(disk) == {Path(path).name for path in left} == theirs
    assert os.path.islink(layout.SNAPSHOTS)


def test_a_host_that_cannot_name_its_cluster_keeps_every_way_back():
    ways_back = {"etcd/member/wal/0.wal", "snapshots/rotation-1-2-stage.db", "aside/etcd-20260101T000000Z-abcd/db"}
    fill(layout.DATA, "claim.json", *ways_back)
    node_data.delete(HOST.disk, node_data.of_node(None))
    assert content(layout.DATA) == ways_back
    assert node_data.in_use(HOST.disk, node_data.of_node(None)) == []
    assert node_data.delete(HOST.disk, node_data.with_snapshots(HOST.disk, Salvaged(None, NODE, ""))) == []
    assert not os.path.exists(layout.DATA)


@pytest.mark.parametrize("same_disk", [True, False])
def test_etcds_data_moves_aside_and_its_directory_stays(disk, monkeypatch, same_disk):
    fill(disk, "member/snap/db", "theirs")
    files.link(HOST.disk, layout.ETCD_DATA, str(disk))
    rename = HOST.disk.rename

    def within_one_disk(source, target):
        if Path(source).parent != Path(target).parent:
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        return rename(source, target)

    monkeypatch.setattr(HOST.disk, "rename", rename if same_disk else within_one_disk)
    aside.move_etcd_data(HOST)
    assert content(disk) == {"theirs"}
    assert os.path.islink(layout.ETCD_DATA)
    assert [path.read_text() for path in Path(layout.ASIDE).glob("etcd-*/member/snap/db")] == ["member/snap/db"]


def test_a_link_whose_directory_was_deleted_gets_it_back(disk):
    files.link(HOST.disk, layout.ETCD_DATA, str(disk / "etcd"))
    files.directory(HOST.disk, layout.ETCD_DATA)
    assert (disk / "etcd").is_dir()


def test_a_switch_deletes_only_revisions():
    fill(f"{layout.CONFIG}/sets", "lost+found/inode")
    revisions.switch(HOST, {"a": "1"})
    revisions.switch(HOST, {"a": "2"})
    assert content(f"{layout.CONFIG}/sets") == {"lost+found/inode", "2/a", "2/.sha256"}
