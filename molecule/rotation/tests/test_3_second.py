"""A second rotation, held on the way. Nobody is locked out, and what is older than the first still works."""

import pytest

from harness import lab, trust, wait_for
from harness.cluster import changed, stored
from harness.standby import write_join_file

pytestmark = pytest.mark.slow


def test_an_agent_that_is_off_holds_the_rotation_by_name(cluster):
    lab.up("x1")
    cluster.play("prepare", inventory=cluster.inventory_of(agent="x1"))
    lab.off("a1")
    assert "is held in phase trust by a1" in cluster.refused("rotate_ca", keel_rotation_id="second")


def test_a_node_that_joins_during_a_hold_gets_that_phases_trust(cluster, old):
    cluster.variables["keel_rotation_skip"] = "a1"
    output = cluster.play("rotate_ca", keel_rotation_until="trust")
    assert "retire will end: every kubeconfig" in output
    assert "retire will end: the present token in the Secret default/long-lived" in output
    write_join_file("x1", urls="s2", token=old.join_token)
    wait_for("x1 to be Ready", lambda: "x1" in cluster.ready_nodes(), 120)
    held = trust.fingerprints("x1", "a2")
    assert held["x1"] == held["a2"]
    assert len(held["x1"]) == 4
    assert changed(cluster.play("site", "--limit", "!a1")) == set()
    assert stored("s1", "trust.json")["rotation"]["step"] == "trust"


def test_it_finishes_without_the_skipped_agent_and_with_one_in_no_inventory(cluster, callers):
    assert "The rotation second is finished" in cluster.play("rotate_ca")
    held = trust.fingerprints("x1", "a2")
    assert held["x1"] == held["a2"]
    assert len(held["x1"]) == 2
    callers.check()


def test_the_skipped_agent_heals_by_itself(cluster):
    lab.on("a1")
    wait_for("its new CAs", lambda: trust.fingerprints("a1")["a1"] == trust.fingerprints("a2")["a2"], 90)
    cluster.check_network("healed", ["a1"], client="x1")


def test_a_join_token_from_before_both_rotations_still_works(cluster, old):
    lab.up("x2")
    cluster.play("prepare", inventory=cluster.inventory_of(agent="x2"))
    write_join_file("x2", urls="s3", token=old.join_token)
    wait_for("x2 to be Ready", lambda: "x2" in cluster.ready_nodes(), 120)
