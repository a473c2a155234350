"""What the operator has said counts wherever it stands, and is checked against the cluster."""

import pytest

from harness import lab
from harness.cluster import pids, stored

NEW_TOKEN = "the-second-token-of-this-test"
UNEXPORTED = "has never been exported"


def rotation():
    return stored("s1", "trust.json")["rotation"]["step"]


@pytest.mark.parametrize(("group", "limit"), [("server", "all"), ("agent", "server")])
def test_a_hold_counts_wherever_it_is_set(cluster, with_variables, group, limit):
    inventory = with_variables(**{group: {"keel_rotation_until": "stage"}})
    cluster.play("rotate_token", "--limit", limit, inventory=inventory)
    assert rotation() == "stage"
    cluster.play("rotate_token", keel_rotation_rollback=True)


def test_two_values_are_refused(cluster, with_variables):
    inventory = with_variables(server={"keel_rotation_until": "stage"}, agent={"keel_rotation_until": "retire"})
    assert "keel_rotation_until is retire for a1 and stage for s1" in cluster.refused(
        "rotate_token", inventory=inventory
    )
    inventory = with_variables(server={"keel_new_token": NEW_TOKEN}, agent={"keel_new_token": f"{NEW_TOKEN}-2"})
    output = cluster.refused("rotate_token", inventory=inventory)
    assert "keel_new_token differs between a1 and s1" in output
    assert NEW_TOKEN not in output
    assert rotation() == ""


def test_manifests_and_files_count_wherever_they_are_set(cluster, with_variables, kept):
    manifest = cluster.file({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "from-a-group"}})
    given = {"keel_manifests": str(manifest), "keel_token_dest": str(kept / "token")}
    cluster.play("site", inventory=with_variables(server=given))
    assert "from-a-group" in cluster.kubectl("get", "configmaps")
    assert (kept / "token").read_text() == lab.ssh("s1", "cat /etc/kubekeel/current/token").stdout


def test_the_old_token_does_not_vouch_for_the_new_one(cluster, kept):
    cluster.play("kubeconfig", keel_token_dest=str(kept / "token"))
    old = (kept / "token").read_text()
    cluster.play("rotate_token", keel_token=old, keel_rotation_until="trust")
    new = lab.ssh("s1", "tail -n 1 /etc/kubekeel/current/token").stdout
    assert cluster.token.read_text() == new != old
    # An earlier release has written the new token nowhere, and a job of AWX cannot.
    lab.ssh("s1", "kubekeel etcdctl del --prefix /kubekeel/exported-tokens/")
    job = {"keel_token": old, "awx_job_id": 1}
    assert UNEXPORTED in cluster.play("site", keel_token_dest=str(kept / "of-the-job"), **job)
    assert UNEXPORTED in cluster.refused("snapshot", keel_snapshot_dest=str(kept), **job)
    assert UNEXPORTED not in cluster.play("kubeconfig", keel_token=new, awx_job_id=1)
    cluster.play("rotate_token", keel_token=old)
    assert UNEXPORTED not in cluster.play("status")


def test_a_secret_counts_wherever_it_is_set(cluster, with_variables):
    cluster.play("rotate_token", inventory=with_variables(agent={"keel_new_token": NEW_TOKEN}))
    assert lab.ssh("s1", "cat /etc/kubekeel/current/token").stdout == f"{NEW_TOKEN}\n"


@pytest.mark.parametrize("playbook", ["status", "snapshot", "prepare", "rotate_token", "remove_node", "reset"])
def test_the_inventory_of_another_cluster_is_refused(cluster, playbook):
    before = pids("s1", "a1")
    output = cluster.refused(playbook, keel_cluster_name="staging", keel_confirm="staging", keel_nodes="a1")
    assert "The inventory and the hosts disagree" in output
    assert "keel_confirm=prod" not in output
    assert pids("s1", "a1") == before
