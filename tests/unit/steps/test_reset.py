from pathlib import Path

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes.disk import Link

POD = "pods/b0973200-1ff9-4a55-9952-54a4be7c7d70"


def test_another_name_deletes_nothing(single):
    with pytest.raises(KeelError, match=r"belongs to the cluster prod\. Nothing was changed.*its snapshots"):
        single["s1"].module("reset", confirm="staging")
    assert single.ready_nodes() == {"s1", "a1"}


def test_a_host_is_blank_afterwards_and_can_found_anew(single):
    before = single.record.cluster_id
    for name in ("a1", "s1"):
        single[name].module("reset", confirm="prod")
        assert (single[name].systemd.running, single[name].disk.exists(layout.DATA)) == ({}, False)
        assert single[name].module("reset").changes == ()
    single.run().site()
    assert single.record.cluster_id != before


def test_a_busy_volume_stops_it_and_foreign_files_are_kept_and_named(single):
    disk, volume = single["a1"].disk, f"/mnt/disk/{POD}/volumes/pv"
    for path in (f"{volume}/precious", "/mnt/disk/theirs"):
        disk.put(path, "data")
    disk.put(layout.KUBELET_DATA, Link("/mnt/disk"))
    disk.mounts.append(volume)
    disk.busy_mounts.add(volume)
    with pytest.raises(KeelError, match="still mounted, so no data was deleted"):
        single["a1"].module("reset", confirm="prod")
    assert disk.read(f"{volume}/precious") == "data"
    disk.busy_mounts.clear()
    assert f"{layout.KUBELET_DATA}/theirs" in single["a1"].module("reset", confirm="prod").warnings[0]
    assert disk.read_tree("/mnt/disk") == {"theirs": "data"}


def test_uninstalling_leaves_what_is_not_ours_and_gives_an_operators_unit_back(single):
    machine, unit = single["a1"], f"{layout.UNITS}/haproxy.service"
    theirs = [f"{layout.PROGRAMS}/notes.txt", f"{layout.CNI_PLUGINS}/cilium", layout.CRICTL_CONFIG]
    for path in (*theirs, f"{unit}.before-kubekeel"):
        machine.disk.put(path, "theirs")
    told = machine.module("reset", confirm="prod", uninstall=True, check_mode=True).changes
    assert machine.module("reset", confirm="prod", uninstall=True).changes == told
    assert [machine.disk.read(path) for path in (*theirs, unit)] == ["theirs"] * 4
    assert machine.disk.glob(layout.PROGRAMS, "*") + machine.disk.glob(layout.CNI_PLUGINS, "*") == list(
        map(Path, theirs[:2])
    )
    assert (machine.disk.link_target(layout.COMMAND), machine.host.leftover_rules.exist()) == ("", False)
    assert machine.module("reset", uninstall=True).changes == ()
