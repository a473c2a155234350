import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError


def test_the_record_moves_only_when_every_server_has(cluster):
    partial = cluster.run(kubernetes_version="1.34.3", limit=["s1", "s2"]).upgrade()
    assert (partial.results["upgrade"]["behind"], cluster.record.versions.kubernetes) == (["s3"], "1.33.4")
    assert cluster["s1"].disk.glob(layout.SNAPSHOTS, "*_upgrade_*.db")
    cluster.run(kubernetes_version="1.34.3").upgrade()
    assert cluster.record.versions.kubernetes == "1.34.3"


@pytest.mark.parametrize(("obstacle", "refusal"), [("rotation", "is under way"), ("dead server", r"not healthy: s3")])
def test_it_begins_only_on_a_sound_cluster(cluster, obstacle, refusal):
    if obstacle == "rotation":
        cluster.run().rotate(until="stage")
    else:
        cluster["s3"].power_off()
    with pytest.raises(KeelError, match=refusal):
        cluster["s1"].module("upgrade", state="started", settings={"kubernetes_version": "1.34.3"})
