import contextlib
import os
from dataclasses import replace
from types import SimpleNamespace

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import NodeSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import files
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import snapshots
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.restore import snapshot
from builders import S1, paper_record


def test_the_schedule_keeps_the_new_one_and_those_of_an_earlier_cluster_even_over_the_quota(monkeypatch):
    def over_quota(_note):
        raise UnreachableError("database space exceeded")

    earlier_cluster, from_the_future = (
        "prod_s1_scheduled_20200101T000000Z_c0.db",
        "prod_s1_scheduled_29990101T000000Z_c1.db",
    )
    bucket = [earlier_cluster, from_the_future]
    for name in (*bucket, "prod_s1_scheduled_20200101T000000Z.db"):
        files.write(f"{layout.SNAPSHOTS}/{name}", "")
    storage = SimpleNamespace(
        upload=lambda path: bucket.append(path.name) or path.name, listed=lambda _: list(bucket), delete=bucket.remove
    )
    record = paper_record()
    store = SimpleNamespace(
        etcd=None,
        view=lambda: SimpleNamespace(record=record),
        note_snapshot=over_quota,
        is_token_unexported=lambda _: False,
    )
    monkeypatch.setattr(snapshots, "write", lambda _, path: path.touch() or path)
    monkeypatch.setattr(snapshot, "_storage", lambda _: storage)
    monkeypatch.setattr(snapshot.fetching, "connected", lambda _: contextlib.nullcontext(store))
    settings = replace(NodeSettings(), snapshot_retention=1, s3_url="s3://bucket")
    snapshot.run_scheduled(SimpleNamespace(node=S1, trust=record, config=SimpleNamespace(settings=settings)))
    assert sorted(os.listdir(layout.SNAPSHOTS)) == bucket
    assert len(bucket) == 2
    assert earlier_cluster in bucket
    assert from_the_future not in bucket
