"""A retired key, and what was stored under it, remains nowhere but in snapshots."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import PARTS
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import sealing
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import datastore
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import aside
from fakes import cluster as clusters
from fakes import etcd, playbooks
from fakes.cluster import SINGLE, SPLIT, STACKED, TOKEN

NEW_TOKEN = "another-token-of-this-test"


def secrets_of(record, parts):
    return [key.secret for part in parts for key in record.keys[part]]


def holders(cluster, secrets):
    """The files that hold one of them, outside the snapshots."""
    return [
        f"{name}:{root}/{path}"
        for name in cluster.inventory
        for root in (f"{layout.CONFIG}/sets", layout.ASIDE, layout.RESTORE)
        for path, text in cluster[name].disk.read_tree(root).items()
        if any(secret in text for secret in secrets)
    ]


def stored(cluster):
    return {each.value for each in cluster.etcd.read(datastore.RECORD, "/registry/secrets/").values()}


def members_with(cluster, values):
    return [name for name in cluster.members if values & set(etcd.earlier_values(cluster[name]))]


def rotate(cluster, parts, **arguments):
    """As from the end on, the inventory has no token."""
    cluster.settings.pop("token", None)
    return cluster.run().rotate(parts=parts, **({"new_token": NEW_TOKEN} if "token" in parts else {}), **arguments)


@pytest.mark.parametrize("hosts", [STACKED, SINGLE, SPLIT])
@pytest.mark.parametrize("parts", [["encryption"], ["token"], list(PARTS[:5])])
def test_a_rotation_leaves_nothing_of_the_old_keys(hosts, parts):
    cluster = clusters.running(hosts)
    cluster.create("Secret", "one", data={"password": "cHc="})
    record, before = cluster.record, stored(cluster)
    sealed = cluster.etcd.read(datastore.RECORD)[datastore.RECORD].value
    rotate(cluster, parts)
    assert members_with(cluster, before) == []
    assert holders(cluster, [*secrets_of(record, parts), sealed]) == []
    assert not any(cluster.run().site().changes.values())


def test_a_rollback_leaves_nothing_of_the_keys_that_it_abandons(cluster):
    cluster.create("Secret", "one", data={"password": "cHc="})
    rotate(cluster, ["encryption"], until="sign")
    abandoned, before = cluster.record.keys["encryption"][-1].secret, stored(cluster)
    rotate(cluster, ["encryption"], rollback=True)
    assert (members_with(cluster, before), holders(cluster, [abandoned])) == ([], [])


@pytest.mark.parametrize("number", range(1, 330, 11))
def test_a_killed_rotation_is_scrubbed_by_the_next(cluster, number):
    cluster.create("Secret", "one", data={"password": "cHc="})
    old, before = secrets_of(cluster.record, ["encryption"]), stored(cluster)
    rotate(cluster, ["encryption"], until="sign", id="one")
    playbooks.killed_at(cluster.run(), lambda run: run.rotate(parts=["encryption"], id="one"), number)
    cluster.settle(30)
    rotate(cluster, ["encryption"], id="one")
    assert (members_with(cluster, before), holders(cluster, old)) == ([], [])


def rotated_without_a_scrub(cluster):
    """As an earlier release left it. Returns the old token and record."""
    old = cluster.etcd.read(datastore.RECORD)[datastore.RECORD].value
    cluster.etcd.write({datastore.RECORD: sealing.seal(cluster.record.changed(finished_rotations=("earlier",)))})
    for name in cluster.members:
        aside.copy(cluster[name].host, cluster[name].disk.resolve(layout.CURRENT), "config")
    return old


def test_site_scrubs_what_an_earlier_release_has_rotated(cluster):
    old = rotated_without_a_scrub(cluster)
    assert len(members_with(cluster, {old})) == 3
    cluster.run().site()
    assert (members_with(cluster, {old}), holders(cluster, [old])) == ([], [])
    assert not any(cluster.run().site().changes.values())


def test_no_member_is_paused_while_another_is_down(cluster):
    old = rotated_without_a_scrub(cluster)
    cluster["s3"].power_off()
    outcome = cluster["s1"].module("join")
    assert "Run this again when every etcd member is up" in "".join(outcome.warnings)
    assert old in etcd.earlier_values(cluster["s1"])
    cluster["s3"].power_on()
    cluster.settle()
    cluster.run().site()
    assert members_with(cluster, {old}) == []


def test_a_log_that_is_kept_too_long_is_named_with_its_way_out(single):
    single.run(etcd_args={"snapshot-count": 5_000_000}).site()
    before = stored(single)
    with pytest.raises(KeelError, match="Take snapshot-count"):
        rotate(single, ["encryption"])
    single.run(etcd_args={"snapshot-count": 10000}).site()
    rotate(single, ["encryption"])
    assert (members_with(single, before), single.record.rotation.step) == ([], "")


def test_an_agent_that_was_down_keeps_no_old_revision(cluster):
    old = cluster["a1"].file("pki/kubelet.key")
    cluster["a1"].power_off()
    rotate(cluster, ["client"], skip=["a1"])
    cluster["a1"].power_on()
    cluster.settle(70)
    assert cluster["a1"].file("pki/kubelet.key") != old
    assert holders(cluster, [old]) == []


def test_data_from_before_a_restore_stays_until_a_rotation_and_is_then_a_snapshot(single):
    snapshot, server = single.run().snapshot(), single["s1"]
    single.create("Secret", "later", data={"password": "cHc="})
    single.run().restore(snapshot)
    single.run().site()
    (entry,) = aside.entries(server.host, "etcd")
    moment = server.disk.info(entry / "member/snap/db").modified
    rotate(single, ["encryption"])
    assert aside.entries(server.host, "etcd") == []
    (path,) = server.disk.glob(layout.SNAPSHOTS, "*_aside_*")
    assert server.disk.info(path).modified == moment
    single.run().restore(server.disk.node(path).data)
    assert single.api.get("/api/v1/namespaces/default/secrets/later")


def test_a_token_that_a_restore_went_back_from_is_kept_for_its_snapshots(single):
    snapshot, shared = single.run().snapshot(), secrets_of(single.record, ["encryption"])
    rotate(single, ["token"])
    single.run(token=TOKEN).restore(snapshot)
    rotate(single, ["encryption"])
    assert holders(single, shared) == []
    assert [path.rpartition("/")[2] for path in holders(single, [NEW_TOKEN])] == ["token"]


def test_a_generated_token_that_was_never_exported_stays_with_its_snapshots():
    cluster = clusters.Cluster(SINGLE)
    del cluster.settings["token"]
    cluster.run().site()
    cluster.forget_export()
    server, (old,) = cluster["s1"], secrets_of(cluster.record, ["token"])
    snapshot = server.disk.node(server.module("snapshot").values["path"]).data
    run = rotate(cluster, ["token"])
    (path,) = server.disk.glob(layout.SNAPSHOTS, "*.keys")
    assert str(path) in "".join(run.warnings) and holders(cluster, [old]) == []
    present = secrets_of(cluster.record, ["token"])
    cluster.run(token=server.disk.read(path).strip()).restore(snapshot)
    assert secrets_of(cluster.record, ["token"]) == present != [old]


def test_a_restore_that_was_staged_and_given_up_keeps_no_old_token(single):
    single["s1"].disk.put("/tmp/snapshot", single.run().snapshot())
    source = {"snapshot": "/a/file.db", "upload": "/tmp/snapshot", "settings": {}, "confirm": "prod", "nodes": ["s1"]}
    single["s1"].module("restore", state="staged", epoch=single.record.epoch, **source)
    assert f"s1:{layout.RESTORE}/token" in holders(single, [TOKEN])
    rotate(single, ["token"])
    assert (holders(single, [TOKEN]), single["s1"].disk.glob(layout.SNAPSHOTS, "*.keys")) == ([], [])
