"""Only site admits a host, and status tells the truth about each."""

import re

from harness import lab, wait_for
from harness.cluster import etcd_members, etcdctl


def problems(output):
    return re.findall(r"PROBLEM: (.*)", output)


def test_status_has_a_row_for_a_blank_host_and_says_so_once(cluster):
    output = cluster.refused("status", inventory=cluster.inventory_of(server="s1 s2 s3 a2", agent="a1"))
    assert ["a2: it is blank" in each for each in problems(output)] == [True]
    assert len(re.findall(r"a2 +etcd,control_plane,worker", output)) == 1
    lab.off("a2")


def test_asking_for_help_runs_nothing():
    for command in ("status", "kubeconfig"):
        assert lab.ssh("s1", f"kubekeel {command} --help").stdout.startswith(f"usage: kubekeel {command}")
    assert "kubectl controls" in lab.ssh("s1", "kubekeel kubectl --help").stdout


def test_a_deleted_node_is_named_by_status_by_itself_and_by_a_rotation(cluster):
    cluster.kubectl("delete", "node", "a1")
    wait_for("its name to be free", lambda: etcdctl("s1", "get /kubekeel/members/a1") == "")
    assert ["a1: it is no longer a member" in each for each in problems(cluster.refused("status"))] == [True]
    own = lab.ssh("a1", "kubekeel status", check=False)
    assert (own.returncode, re.findall(r"PROBLEM +([\w ]+):", own.stdout)) == (1, ["membership"])
    assert "SKIPPED: a1 failed" in cluster.refused("rotate_token")
    cluster.play("site")
    assert "a1" in cluster.ready_nodes()


def test_status_is_healthy_throughout_a_rotation(cluster):
    looks = 0
    with cluster.started("rotate_ca", keel_rotation_parts="front_proxy,etcd") as run:
        while run.poll() is None and looks < 60:
            looks += "is not finished" in cluster.play("status")
        assert run.wait(900) == 0, run.log.read_text()
    assert looks >= 3


def test_no_other_playbook_undoes_a_removal_that_has_not_reached_its_reset(cluster):
    assert cluster.module("s1", "removal", nodes=[{"name": "s3"}])["nodes"] == ["s3"]
    assert "Only site admits a host" in cluster.refused("renew_certs", "--limit", "s3")
    upgraded = cluster.module("s3", "join", component="control_plane", version="1.34.3")
    assert "Only site admits a host" in upgraded["msg"]
    assert set(etcd_members("s1")) == {"s1", "s2"}
    assert etcdctl("s1", "get /kubekeel/members/s3") == ""


def test_site_takes_in_a_removed_server_that_has_missed_the_new_token(cluster):
    lab.off("s3")
    token = "a-token-that-s3-has-never-seen"
    cluster.play("rotate_token", inventory=cluster.inventory_of(server="s1 s2", agent="a1"), keel_new_token=token)
    lab.on("s3")
    assert "s3 joined as s3" in cluster.play("site", keel_token=token)
    assert set(etcd_members("s3")) == {"s1", "s2", "s3"}
    # No reset has cleared the keys that it knew while it was out.
    assert ["the removed server s3 knew keys" in each for each in problems(cluster.refused("status"))] == [True]
