"""Holds, rollbacks and refusals. The simulation has whole rotations."""

import base64

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import tokens
from fakes import kube

TOKEN_SECRET = {"type": "kubernetes.io/service-account-token"}


def signer_of(cluster, path):
    return tokens.signing_key_id(base64.b64decode(cluster.api.get(path)["data"]["token"]))


def test_a_hold_tells_what_retire_will_end_and_a_rollback_leaves_the_old_keys(single):
    before = single.record
    single.create("Secret", "legacy", **TOKEN_SECRET)
    held = single.run().rotate(until="sign").rotation
    assert held["phase"] == "sign"
    assert "retire will end: the present token in the Secret default/legacy" in held["notes"]
    assert "is rolled back" in single.run().rotate(rollback=True).rotation["notes"][0]
    assert (single.record.keys, single.ready_nodes()) == (before.keys, {"s1", "a1"})


def test_token_secrets_are_reissued_and_those_that_cannot_be_are_named(single):
    legacy = single.create("Secret", "legacy", **TOKEN_SECRET)
    single.create("Secret", "fixed", immutable=True, **TOKEN_SECRET)
    refusing = single.create("Secret", "refusing", annotation=kube.REFUSED, **TOKEN_SECRET)
    with pytest.raises(KeelError, match=r"(?s)- default/refusing: .*those that were reissued: default/legacy"):
        single.run().rotate(parts=["service_account"])
    single.api.send("DELETE", refusing)
    assert "default/fixed is immutable" in str(single.run().rotate(parts=["service_account"]).warnings)
    assert [signer_of(single, legacy)] == [key.id for key in single.record.keys["service_account"]]


def test_a_pod_with_a_token_of_the_outgoing_key_holds_the_rotation(single):
    token = f"{layout.KUBELET_DATA}/pods/1-2-3-4-5/volumes/kubernetes.io~projected/api/..data/token"
    single["a1"].disk.put(token, kube.jwt(single.record.signer("service_account").id))
    with pytest.raises(KeelError, match="UID 1-2-3-4-5 still hold tokens"):
        single.run().rotate(parts=["service_account"])
    assert len(single.record.keys["service_account"]) == 2


def test_a_dead_server_starts_no_rotation(cluster):
    before = cluster.record
    cluster["s3"].power_off()
    with pytest.raises(KeelError, match="The server s3 is down"):
        cluster.run().rotate()
    assert cluster.record == before


def test_a_dead_agent_holds_it_until_it_is_skipped_and_heals_when_it_is_back(single):
    single["a1"].power_off()
    with pytest.raises(KeelError, match="by a1, which has not confirmed it"):
        single.run().rotate(parts=["server", "client"])
    single.run().rotate(parts=["server", "client"], skip=["a1"])
    single["a1"].power_on()
    single.settle()
    assert single.ready_nodes() == {"s1", "a1"}


def test_an_id_that_has_finished_starts_nothing(single):
    single.run().rotate(parts=["etcd"], id="r1")
    assert not any(single.run().rotate(parts=["etcd"], id="r1").changes.values())
