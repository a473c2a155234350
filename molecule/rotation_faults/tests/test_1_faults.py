"""Rotation with keel_join_url naming a founder that is gone, under kills and power cuts."""

import re

import pytest

from harness import lab, trust, wait_for
from harness.cluster import changed, each, stored

SERVERS = ("s2", "s3", "s4")
HOSTS = (*SERVERS, "a1", "a2")


def rotation_on(host):
    return stored(host, "trust.json")["rotation"]


def is_well(cluster):
    """The founder was removed while it was off, and rotate_ca replaces only some of the keys that it knew."""
    problems = re.findall(r"PROBLEM: (.*?)[:(]", cluster.refused("status"))
    assert problems == ["the removed server s1 knew keys that are still in use "]
    return True


def test_the_founder_is_replaced(cluster):
    cluster.variables["keel_join_url"] = "https://s1:9345"
    cluster.play("site")
    lab.off("s1")
    assert "The server s1 is down" in cluster.refused("rotate_ca")
    lab.up("s4")
    cluster.play("remove_node", keel_nodes="s1", keel_confirm=cluster.name)
    cluster.use(server="s2 s3 s4", agent="a1 a2")
    cluster.play("site")
    cluster.pod("bystander", "a1")


@pytest.mark.parametrize("phase", ["trust", "sign"])
def test_a_rollback_leaves_a_working_cluster_on_the_old_cas(cluster, phase):
    before, kubeconfig = trust.fingerprints(*HOSTS), cluster.file(cluster.kubeconfig.read_text())
    cluster.play("rotate_ca", keel_rotation_until=phase)
    assert trust.fingerprints(*HOSTS) != before
    assert "is rolled back" in cluster.play("rotate_ca", keel_rotation_rollback="yes")
    assert trust.fingerprints(*HOSTS) == before
    assert "a1" in cluster.kubectl("get", "nodes", kubeconfig=kubeconfig)
    call = 'cd /var/run/secrets/*/*; curl -fsS --cacert ca.crt -H "Authorization: Bearer $(cat token)" https://10.43.0.1/api'
    assert "APIVersions" in cluster.kubectl("exec", "bystander", "--", "sh", "-c", call)
    assert is_well(cluster)


def kill_in(cluster, step, host):
    cluster.kill_when(f"the step {step} on {host}", lambda _: rotation_on(host)["step"] == step, "rotate_ca")


def test_a_rotation_survives_a_kill_in_each_phase_and_a_power_cut(cluster):
    before = trust.fingerprints(*HOSTS)
    listing = "ls /var/lib/kubekeel/snapshots 2>/dev/null; true"
    snapshots = each(SERVERS, listing)
    cluster.play("rotate_ca", keel_rotation_until="stage", keel_rotation_id="killed")
    assert each(SERVERS, listing) != snapshots
    with cluster.started("rotate_ca") as run:
        wait_for("the resumed stage", lambda: "Move the rotation on" in run.log.read_text(), interval=0.05)
    kill_in(cluster, "trust", "s3")
    with cluster.started("rotate_ca") as run:
        wait_for("sign on s3", lambda: rotation_on("s3")["step"] == "sign", 400, interval=0.2)
        lab.off("s3")
    lab.on("s3")
    kill_in(cluster, "tokens", "s2")
    kill_in(cluster, "retire", "s2")
    assert "cannot be rolled back" in cluster.refused("rotate_ca", keel_rotation_rollback=True)
    assert "The rotation killed is finished" in cluster.play("rotate_ca")
    after = trust.fingerprints(*HOSTS)
    trust.assert_all_replaced(before, after)

    lab.off(*HOSTS)
    lab.on(*HOSTS)
    wait_for("a healthy cluster", lambda: is_well(cluster), 180)
    cluster.check_network("after", ["s4"], client="a2")
    assert changed(cluster.play("site")) == set()
    assert trust.fingerprints(*HOSTS) == after
