"""The decisions of a restore and of an upgrade."""

from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups.latest import Owner
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import Key
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import Versions
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import NodeConfig
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import Installed
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import restoring, rotation, upgrading
from builders import A1, S1, host, paper_record, silent

NEW_CA = Key("fresh")


def surveyed(found, **fields):
    return replace(found, survey=replace(found.survey, **fields))


@pytest.mark.parametrize(("own", "seen", "now", "expected"), [(1, 1, 500, 500), (900, 1, 500, 901), (1, 700, 500, 701)])
def test_the_epoch_passes_the_clock_and_every_one_seen(own, seen, now, expected):
    record = restoring.restored(replace(paper_record(), epoch=own), NEW_CA, seen, now)
    assert (record.epoch, record.keys["etcd"]) == (expected, (NEW_CA,))


def test_revisions_rise_with_every_restore_whichever_snapshot_it_takes():
    def restore(epoch, revision):
        return revision + restoring.revision_bump(epoch, revision)

    oldest, writes = 5000, 60 * 20_000
    first = restore(1_800_000_000, oldest)
    second = restore(1_800_000_060, first + writes)
    assert first + writes < second < restore(1_800_000_120, oldest) - writes < 2**53
    assert restore(2, second) > second


@pytest.mark.parametrize(("steps", "step", "client_keys"), [(0, "", "old"), (2, "sign", "old next"), (4, "", "next")])
def test_a_snapshot_from_a_rotation(steps, step, client_keys):
    record = paper_record()
    record = rotation.begin(
        replace(record, keys={**record.keys, "client": (Key("old"),)}), "r", {"client": Key("next")}
    )
    for _ in range(steps):
        record = rotation.advance(record)
    record = restoring.restored(record, NEW_CA, 1, 500)
    assert (record.rotation.step, [key.id for key in record.keys["client"]]) == (step, client_keys.split())


def test_which_host_restores():
    hosts = [silent(host("s1", 1)), host("s2", 2), surveyed(host("s3", 3), snapshots={"b.db": 9}), host("s4", 4)]
    assert restoring.choose_host(hosts, "a.db").name == "s2"
    assert restoring.choose_host(hosts, "latest", restoring.holders(hosts, "latest", Owner())).name == "s3"
    assert restoring.choose_host([*hosts[:3], surveyed(hosts[3], restore="staged")], "latest").name == "s4"
    with pytest.raises(KeelError, match="--limit leaves out s4"):
        restoring.choose_host([*hosts[:3], replace(hosts[3], in_run=False)], "a.db")
    with pytest.raises(KeelError, match="has any data"):
        restoring.choose_host(hosts, "survivor")


@pytest.mark.parametrize(
    ("running", "target", "told"),
    [
        (("1.33.4", "3.5.16"), ("1.34.0", "3.5.26"), ""),
        (("1.34.3", "3.5.32"), ("1.34.10", "3.6.5"), ""),
        (("1.34.3", "3.6.11"), ("1.34.3", "3.7.1"), ""),
        (("1.34.3", "3.6.5"), ("1.34.3", "3.6.14"), ""),
        (("1.34.3", "3.6.10"), ("1.34.3", "3.7.1"), "must not go straight to 3.7"),
        (("1.33.4", "3.5.16"), ("1.35.0", "3.5.16"), "Upgrade to 1.34 first"),
        (("1.34.10", "3.5.16"), ("1.34.9", "3.5.16"), "cannot be downgraded"),
        (("1.34.3", "3.6.1"), ("1.34.3", "3.5.26"), "cannot be downgraded"),
        (("1.34.3", "3.5.26"), ("1.34.3", "3.7.0"), "Upgrade to 3.6 first"),
        (("1.34.3", "3.5.31"), ("1.34.3", "3.6.5"), "must not go straight to 3.6"),
    ],
)
def test_version_rules(running, target, told):
    problems = list(upgrading.cluster(Versions(*running), Versions(*target)))
    assert [told in problem for problem in problems] == ([True] if told else [])


def test_what_a_version_needs_of_the_host():
    old = surveyed(host("s1", 1), cgroup_v2=False, installed=Installed(containerd="1.7.24"))
    assert [len(list(upgrading.runtime(old, version))) for version in ("1.34.3", "1.37.0", "1.38.0")] == [0, 1, 2]
    assert len(list(upgrading.runtime(replace(old, given={"containerd_version": "2.3.4"}), "1.38.0"))) == 1
    assert list(upgrading.runtime(replace(old, given={"kubelet_config": {"failCgroupV1": False}}), "1.35.0")) == []


def test_a_kubelet_stays_behind_until_its_own_turn():
    config = NodeConfig(versions=Versions("1.33.4", "3.5.16")).upgraded(S1, "control_plane", "1.34.3")
    assert (config.versions.kubernetes, config.kubelet_version) == ("1.34.3", "1.33.4")
    assert config.upgraded(S1, "control_plane", "1.35.0").kubelet_version == "1.33.4"
    assert config.upgraded(S1, "kubelet", "1.34.3") == NodeConfig(versions=Versions("1.34.3", "3.5.16"))
    assert NodeConfig().upgraded(A1, "kubelet", "1.35.0") == NodeConfig(versions=Versions("1.35.0"))


def test_a_restore_needs_the_clusters_name():
    assert restoring.unconfirmed("prod", "prod") == []
    (problem,) = restoring.unconfirmed("yes", "prod")
    assert "set keel_confirm=prod." in problem
