import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes import kubeadm_cluster
from fakes.cluster import SINGLE, running

GIVEN = {
    "node_taints": "gpu:NoSchedule",
    "apiserver_args": {"event-ttl": "2h", "v": "2"},
    "snapshot_interval": "1h",
    "tls_sans": "api.example.com",
    "pause_image": "registry.example.com/pause:1",
}


@pytest.fixture
def customised():
    cluster = running(SINGLE)
    cluster.run(**GIVEN).site()
    return cluster


def listed(error):
    return {line.strip("- ") for line in str(error.value).splitlines() if line.startswith("  - ")}


@pytest.mark.parametrize("check_mode", [False, True])
def test_site_lists_each_with_its_host_and_changes_nothing(customised, check_mode):
    writes = customised.world.writes
    with pytest.raises(KeelError, match="set keel_confirm=prod") as refusal:
        customised.run(check_mode=check_mode, confirm="other").site()
    assert listed(refusal) == {
        "keel_node_taints on a1, s1",
        "keel_pause_image on a1, s1",
        "keel_apiserver_args on s1",
        "keel_snapshot_interval on s1",
        "keel_tls_sans of the whole cluster",
    }
    assert customised.world.writes == writes


def test_a_limit_counts_only_what_the_run_would_change(customised):
    with pytest.raises(KeelError) as refusal:
        customised.run(limit=["a1"]).site()
    assert listed(refusal) == {"keel_node_taints on a1", "keel_pause_image on a1"}


@pytest.mark.parametrize(
    "variables",
    [
        {"confirm": "prod"},
        dict.fromkeys(GIVEN, ""),
        {**dict.fromkeys(GIVEN), "node_taints": [], "snapshot_interval": "6h"},
    ],
)
def test_each_way_out_removes_them(customised, variables):
    customised.run(**variables).site()
    stored = customised.state("s1").config.settings
    assert (stored.node_taints, stored.apiserver_args, customised.record.settings.tls_sans) == ((), {}, ())
    assert not any(customised.run().site().changes.values())


def test_one_key_of_a_mapping_is_an_ordinary_change(customised):
    customised.run(**{**GIVEN, "apiserver_args": {"v": "2"}}).site()
    assert list(customised.state("s1").config.settings.apiserver_args) == ["v"]


def test_upgrade_does_not_leave_an_image_of_the_operators_unasked(customised):
    with pytest.raises(KeelError) as refusal:
        customised.run(kubernetes_version="1.34.3").upgrade()
    assert listed(refusal) == {"keel_pause_image on a1, s1"}


def test_an_adopted_setting_that_was_given_up_does_not_come_back_unasked():
    cluster = kubeadm_cluster.running(SINGLE)
    cluster.run().adopt()
    del cluster.settings["confirm"]
    assert not any(cluster.run().site().changes.values())
    cluster.run(keep_adopted=False).site()
    cluster.run(keep_adopted=False).site()
    with pytest.raises(KeelError) as refusal:
        cluster.run().site()
    assert listed(refusal) >= {"keel_apiserver_args on s1", "keel_api_endpoint of the whole cluster"}
