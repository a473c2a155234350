from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats, layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import state
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import revisions
from fakes import cluster as clusters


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


@pytest.mark.parametrize(("running", "wanted"), [("3.5.35", "3.6.16"), ("3.6.16", "3.7.3")])
def test_a_flag_that_the_next_etcd_has_dropped_is_refused_before_any_restart(running, wanted):
    flags = {"experimental-initial-corrupt-check": True, **({"enable-v2": False} if running < "3.6" else {})}
    cluster = clusters.running(clusters.SINGLE, etcd_version=running)
    with pytest.raises(KeelError, match=f"etcd {wanted} no longer has --{list(flags)[-1]}. In keel_etcd_args"):
        cluster.run(etcd_version=wanted, etcd_args=flags).upgrade()


def test_an_adopted_node_gives_two_of_those_flags_their_new_names():
    cluster = clusters.running(clusters.SINGLE, etcd_version="3.6.16")
    flags = {"experimental-initial-corrupt-check": ["true"], "experimental-watch-progress-notify-interval": ["5s"]}
    config = replace(cluster.state("s1").config, adopted={"etcd_args": flags})
    revisions.switch(cluster["s1"].host, {**cluster.state("s1").files, state.CONFIG_FILE: formats.dumps(config)})
    cluster.run(etcd_args=flags).site()
    cluster.run(etcd_version="3.7.3", etcd_args=flags).upgrade()
    unit = cluster["s1"].service("etcd").text
    assert "experimental" not in unit
    assert "InitialCorruptCheck=true" in unit


def test_containerd_takes_only_the_steps_that_it_supports():
    cluster = clusters.running(clusters.SINGLE)
    with pytest.raises(KeelError, match=r"from 2.1.9 to 2.3.7. Set keel_containerd_version to a release of 2.2 first"):
        cluster.run(containerd_version="2.3.7").upgrade()
    cluster.run(containerd_version="2.3.7", confirm="prod").upgrade()
    assert cluster["a1"].service("containerd").version == "2.3.7"
