import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups.bolt import Pages
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes import etcd


def stage(cluster, data):
    server = cluster["s1"]
    server.disk.put("/tmp/snapshot", data)
    source = {"snapshot": "/a/file.db", "upload": "/tmp/snapshot", "settings": {}, "confirm": "prod", "nodes": ["s1"]}
    return server.module("restore", state="staged", epoch=1, **source).values["epoch"]


def test_data_is_refused_for_the_quota_only_after_a_defragmentation_and_nothing_stays(single, monkeypatch):
    gibibytes = [20]
    monkeypatch.setattr(etcd.FakeEtcdAccess, "pages_in", lambda *_: Pages(1 << 30, b"\1" * gibibytes[-1]))
    monkeypatch.setattr(etcd.FakeEtcd, "defragment", lambda *_: gibibytes.append(8))
    with pytest.raises(KeelError, match=r"Even defragmented, the data takes 8192 MiB.*No service was stopped"):
        stage(single, single.run().snapshot())
    assert single["s1"].disk.glob(layout.RESTORE, "*") == []


def test_a_rerun_goes_on_with_the_same_file_and_stages_another_anew(single):
    first, second = single.run().snapshot(), single.run().snapshot()
    epoch = stage(single, first)
    single["s1"].module("restore", state="stopped", epoch=epoch)
    single.world.now += 60
    assert stage(single, first) == epoch < stage(single, second)
