"""A restore brings back no key, token or node that is known to have ended."""

import base64

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import tokens
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import (
    ENCRYPTION,
    ETCD,
    PARTS,
    SERVICE_ACCOUNT,
    TOKEN,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd.datastore import Datastore
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import files
from fakes import cluster as clusters
from fakes import kube
from fakes.cluster import SINGLE, Cluster, running

NEXT = "the-next-token-of-this-cluster"
S3 = {"s3_url": "s3://bucket"}
ENDED = [part for part in PARTS if part != ETCD]


def ids(record, parts=ENDED):
    return {part: {key.id for key in record.keys[part]} for part in parts}


def shared(one, other):
    return [part for part in ENDED if ids(one)[part] & ids(other)[part]]


def store(cluster):
    return Datastore(cluster.etcd, ())


def with_a_past(hosts=SINGLE, **settings):
    """Returns a cluster, and a snapshot and record from before it replaced every secret and revoked a join token."""
    cluster = running(hosts, **settings)
    cluster.create("Secret", "kept")
    cluster.create("Secret", "account", type="kubernetes.io/service-account-token")
    token_id = cluster["s1"].module("credentials", join_token=True).values["join_token_id"]
    snapshot, record = cluster.run().snapshot(), cluster.record
    cluster.run().rotate(ENDED, NEXT)
    cluster["s1"].module("join_token", revoke=token_id)
    cluster.world.now += 5
    cluster.run(token=NEXT).snapshot()
    return cluster, snapshot, record, token_id


def elsewhere(cluster, *, token_files=()):
    other = Cluster("n1=server", **cluster.settings)
    other.world.now, other.world.bucket = cluster.world.now + 10, cluster.world.bucket
    other.world.token_files = dict.fromkeys(token_files)
    return other


def assert_works_with_its_keys(cluster):
    record, stored = cluster.record, cluster.etcd.read("/registry/secrets/")
    assert {kube.key_of(entry.value) for entry in stored.values()} == ids(record)[ENCRYPTION]
    assert cluster.api.get("/api/v1/namespaces/default/secrets/kept")
    token = cluster.api.get("/api/v1/namespaces/default/secrets/account")["data"]["token"]
    assert {tokens.signing_key_id(base64.b64decode(token))} == ids(record)[SERVICE_ACCOUNT]
    assert cluster.ready_nodes() == set(cluster.inventory)


@pytest.mark.parametrize("has_quorum", [True, False])
def test_what_a_surviving_server_has_ended_stays_so(has_quorum):
    cluster, snapshot, _, token_id = with_a_past()
    later = cluster.record
    if not has_quorum:
        cluster["s1"].systemd.act("stop", ["kubekeel-etcd.service"])
    said = cluster.run().restore(snapshot).said
    assert ids(cluster.record) == ids(later)
    assert store(cluster).join_token(token_id).revoked
    assert "These stay retired" in said
    assert "keel_token is not the cluster's token now" in said
    assert "trusted again" not in said
    assert_works_with_its_keys(cluster)


def test_an_agent_restarts_nothing_if_its_cas_stay_as_the_dry_run_says():
    cluster, snapshot, _, _ = with_a_past()
    kubelet = cluster["a1"].service("kubelet")
    for run in (cluster.run(check_mode=True), cluster.run()):
        assert [each for each in run.restore(snapshot).changes["a1"] if each.startswith("restart")] == []
    assert cluster["a1"].service("kubelet") is kubelet


def test_a_later_snapshot_in_s3_is_enough():
    lost, snapshot, _, token_id = with_a_past(**S3)
    cluster = elsewhere(lost, token_files=[NEXT])
    cluster.run().restore(snapshot)
    assert ids(cluster.record) == ids(lost.record)
    assert store(cluster).join_token(token_id).revoked
    assert_works_with_its_keys(cluster)


def test_so_is_one_that_a_reset_has_left_on_a_host():
    cluster, snapshot, _, token_id = with_a_past()
    later = cluster.record
    cluster.run(token=NEXT).reset()
    cluster.run(new_token=NEXT).restore(snapshot)
    assert (ids(cluster.record), store(cluster).join_token(token_id).revoked) == (ids(later), True)


def test_a_later_snapshot_that_does_not_open_ends_everything():
    lost, snapshot, earlier, token_id = with_a_past(**S3)
    with pytest.raises(KeelError, match=r"Set keel_new_token.*No service was stopped"):
        elsewhere(lost).run().play("restore", {"awx_job_id": 1}, snapshot=next(iter(lost.world.bucket)), confirm="prod")
    cluster = elsewhere(lost)
    assert "has another token, so any secret may have been retired" in cluster.run().restore(snapshot).said
    assert (shared(cluster.record, earlier), store(cluster).join_token(token_id).revoked) == ([], True)
    assert_works_with_its_keys(cluster)


def test_what_only_an_agent_knows_to_be_retired_is_made_anew():
    cluster, snapshot, earlier, _ = with_a_past()
    cluster["s1"].power_off()
    del cluster.inventory["s1"]
    cluster.add("n1", "server")
    said = cluster.run().restore(snapshot).said
    assert shared(cluster.record, earlier) == [ENCRYPTION, TOKEN]
    assert "Only a1 knows of a later rotation" in said
    assert "the snapshot's encryption key, token, kubeconfigs, join tokens and nodes are trusted again" in said
    assert cluster.ready_nodes() == {"n1", "a1"}
    assert_works_with_its_keys(cluster)


def test_with_nothing_later_the_summary_says_that_the_old_trust_is_back():
    lost, snapshot, earlier, _ = with_a_past()
    cluster = elsewhere(lost)
    assert (
        "CAs, keys, token, kubeconfigs, join tokens and nodes are trusted again" in cluster.run().restore(snapshot).said
    )
    assert ids(cluster.record) == ids(earlier)


def test_the_copy_of_the_snapshot_itself_is_nothing_later():
    lost = running(SINGLE, **S3)
    lost.world.now += 5
    snapshot = lost.run().snapshot()
    assert (
        "CAs, keys, token, kubeconfigs, join tokens and nodes are trusted again"
        in elsewhere(lost).run().restore(snapshot).said
    )


def with_a_drill():
    production = running(SINGLE)
    production.create("Secret", "kept")
    production.create("Secret", "account", type="kubernetes.io/service-account-token")
    drill, forked = elsewhere(production), production.record
    drill.run().restore(production.run().snapshot())
    production.world.now = drill.world.now + 10
    return production, drill, forked


def test_a_drills_hosts_bring_none_of_their_older_keys_into_a_newer_snapshot():
    production, drill, _ = with_a_drill()
    production.run().rotate(["client"])
    token_id = production["s1"].module("credentials", join_token=True).values["join_token_id"]
    drill.run().restore(production.run().snapshot())
    assert (ids(drill.record), store(drill).join_token(token_id).revoked) == (ids(production.record), False)


def test_a_drills_snapshot_brings_none_of_its_older_keys_into_production():
    production, drill, _ = with_a_drill()
    later = production.run().rotate(["client"]) and production.record
    production.run().restore(drill.run().snapshot())
    assert (ids(production.record), production.record.line) == (ids(later), 0)


def test_what_either_line_has_retired_is_in_neither_form():
    production, drill, forked = with_a_drill()
    production.run().rotate(["client"], id="of-production")
    drill.run().rotate([ENCRYPTION], id="of-the-drill", skip=["a1"])
    assert "each had a rotation that the other lacks" in drill.run().restore(production.run().snapshot()).said
    assert shared(drill.record, forked) == [part for part in ENDED if part not in ("client", ENCRYPTION)]
    assert_works_with_its_keys(drill)


def remove_while_off(cluster, name):
    cluster[name].power_off()
    cluster.world.sleep(60)
    cluster.run().remove_node(name)


def test_a_removed_node_stays_out():
    cluster = running("s1=server a1=agent a2=agent")
    snapshot = cluster.run().snapshot()
    remove_while_off(cluster, "a2")
    del cluster.inventory["a2"]
    cluster.run().restore(snapshot)
    assert (set(store(cluster).members()), cluster.api.node("a2")) == ({"s1", "a1"}, None)


def test_a_node_stays_out_that_was_removed_after_the_last_data_that_can_be_read():
    cluster = running("s1=server a1=agent a2=agent")
    snapshot = cluster.run().snapshot()
    cluster.world.sleep(60)
    cluster.create("Secret", "later")
    cluster.run().snapshot()
    remove_while_off(cluster, "a2")
    cluster.settle()
    del cluster.inventory["a2"]
    cluster["s1"].host.systemd.act("stop", [units.service(units.DATASTORE)])
    files.remove(cluster["s1"].disk, layout.ETCD_DATA)
    cluster.run().restore(snapshot)
    assert (set(store(cluster).members()), cluster.api.node("a2")) == ({"s1", "a1"}, None)


def test_a_node_that_was_removed_and_admitted_again_stays_in():
    cluster = running("s1=server a1=agent a2=agent")
    snapshot = cluster.run().snapshot()
    remove_while_off(cluster, "a2")
    cluster["a2"].power_on()
    cluster.run().site()
    del cluster.inventory["a2"]
    cluster.run().restore(snapshot)
    assert set(store(cluster).members()) == {"s1", "a1", "a2"}


def test_nothing_is_revoked_that_was_not(single):
    token_id = single["s1"].module("credentials", join_token=True).values["join_token_id"]
    snapshot, earlier = single.run().snapshot(), single.record
    said = single.run().restore(snapshot).said
    assert (ids(single.record), store(single).join_token(token_id).revoked) == (ids(earlier), False)
    assert "trusted again" not in said


@pytest.mark.parametrize("until", ["stage", "sign", ""])
@pytest.mark.parametrize("token", [clusters.TOKEN, NEXT])
def test_the_snapshot_of_a_token_rotations_stage_restores_with_either_token(single, until, token):
    single.run().rotate(["token"], NEXT, until=until)
    (staged,) = single["s1"].disk.glob(layout.SNAPSHOTS, "*-stage_*")
    single.run(token=token).restore(str(staged))
    # Only a rotation that is unfinished can be given up, by whoever comes with the old token.
    assert single.state("s1").tokens == [token if until else NEXT]
    assert single.run(token=None).status()["healthy"]
