import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes.cluster import SINGLE, TOKEN, running


def test_a_kubeconfig_and_the_token_are_handed_out_without_quorum(cluster):
    for name in ("s1", "s2"):
        cluster[name].power_off()
    values = cluster["s3"].module("credentials", kubeconfig=True, server_token=True).values
    assert (values["server_token"], len(values["kubeconfig"]["contexts"])) == (TOKEN, 3)


def test_the_kubeconfig_begins_at_a_server_that_is_ready(cluster):
    cluster["s1"].power_off()
    assert cluster["s2"].module("credentials", kubeconfig=True).values["kubeconfig"]["current-context"].endswith("s2")


def test_a_join_token_is_listed_without_its_secret_and_can_be_revoked(single):
    server = single["s1"]
    made = server.module("credentials", join_token=True, ttl="1h").values
    revoked = server.module("join_token", revoke=made["join_token_id"])
    assert {each["id"]: each["state"] for each in revoked.values["tokens"]}[made["join_token_id"]] == "revoked"
    assert server.module("join_token", revoke=made["join_token_id"]).changes == ()
    with pytest.raises(KeelError, match="No join token has that id") as caught:
        server.module("join_token", revoke=made["join_token"])
    assert made["join_token"][-20:] not in f"{caught.value} {revoked}"


def test_no_snapshot_leaves_its_host_before_a_generated_token_is_exported():
    server = running(SINGLE, token=None).forget_export()["s1"]
    with pytest.raises(KeelError, match="has never been exported"):
        server.module("snapshot", handover="/tmp")
    assert not server.module("credentials", server_token=True, token_is_known=True).values["token_unexported"]
    assert server.disk.exists(server.module("snapshot", handover="/tmp").values["handover"])


def test_a_rotation_tells_what_a_kubeconfig_must_hold_in_the_phase_that_it_has_reached(single):
    told = [single["s1"].module("cluster_config").values["access"]]
    for phase in ("trust", "retire"):
        told.append(single.run().rotate(parts=["server", "client"], until=phase).rotation["access"])
        assert told[-1] == single["s1"].module("cluster_config").values["access"]
        assert told[-1]["kubeconfig"] != told[-2]["kubeconfig"]
    assert told[0]["client_ca"] == told[1]["client_ca"] != told[2]["client_ca"]
