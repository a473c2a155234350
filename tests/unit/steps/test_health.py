"""What `status` tells, and what ends `site`."""

import base64
import json
import zlib

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import node_status
from fakes import cluster as clusters
from fakes import etcd, kube

SMALL = {"quota-backend-bytes": 16 << 20}


@pytest.fixture
def small(cluster):
    cluster.settings["etcd_args"] = SMALL
    cluster.run().site()
    return cluster


def fill(cluster, **state):
    etcd.commit(etcd.majority(cluster.serving(units.DATASTORE)[0]), **state)


def test_status_warns_before_the_quota_is_reached(small):
    fill(small, in_use=14)
    status = small.run().status()
    assert status["healthy"]
    assert "etcd takes 14 MiB of 16 MiB (14 MiB in use); alarms: none" in status["table"]
    assert "near its quota" in status["notices"][0]


def test_defragment_cures_an_etcd_that_is_full_of_history(small):
    fill(small, free=16, over_quota=True)
    status = small.run().status()
    assert status["problems"] == ["etcd has the alarm NOSPACE, and refuses every write"]
    assert "cluster.defragment" in status["next_step"]
    with pytest.raises(KeelError, match=r"over its quota.*Run defragment"):
        small.run().site()
    changes = list(map(str, small["s1"].module("defragment").changes))
    assert changes[-2:] == ["defragment etcd on s1", "disarm etcd's alarm NOSPACE"]
    assert small.run().status()["healthy"]


def test_a_larger_quota_cures_an_etcd_that_is_full_of_data(small):
    fill(small, in_use=17, over_quota=True)
    with pytest.raises(KeelError, match=f"Even defragmented.* to {34 << 20} or more"):
        small["s1"].module("defragment")
    small.run(etcd_args={"quota-backend-bytes": 34 << 20}).site()
    assert small.run().status()["healthy"]
    assert small.api.get(small.create("Secret", "new"))


def test_defragment_stops_no_member_that_quorum_needs(cluster):
    cluster["s3"].power_off()
    fill(cluster, free=5)
    with pytest.raises(KeelError, match="would lose quorum"):
        cluster["s1"].module("defragment")
    assert "6 MiB" in str(cluster.run().status()["table"])


def test_defragment_takes_in_a_member_that_comes_back_meanwhile(cluster):
    cluster["s3"].cut()
    back = cluster.world.now + 5
    cluster.world.after_second = lambda: cluster["s3"].cut(cluster.world.now < back)
    outcome = cluster["s1"].module("defragment")
    assert "defragment etcd on s3" in map(str, outcome.changes)
    assert not any(outcome.warnings)


def test_a_new_member_that_replays_old_history_does_not_leave_etcd_full(small, monkeypatch):
    promote, machine = etcd.FakeMembers.promote, small.add("s4", "server")

    def with_history(self, member):
        promote(self, member)
        machine.service(units.DATASTORE).data.replayed = 16
        fill(small, over_quota=True)

    monkeypatch.setattr(etcd.FakeMembers, "promote", with_history)
    assert "defragment etcd on s4" in small.run().site().changes["s4"]
    assert small.run().status()["healthy"]


def test_an_unfinished_upgrade_is_named(cluster):
    cluster.pod("held", "s1", "ReplicaSet", annotation=kube.BUDGETED)
    cluster.settings["kubernetes_version"] = "1.34.3"
    with pytest.raises(KeelError, match="disruption budget"):
        cluster.run().upgrade()
    (notice,) = cluster.run().status()["notices"]
    assert notice.startswith("An upgrade is not finished: kubelet is 1.33.4 on a1, s1, s2, s3.")
    cluster.run(limit=["a1"]).site()
    assert cluster.state("a1").config.kubelet_version == "1.33.4"


def test_an_upgrade_that_an_earlier_release_has_left_unfinished_is_named_and_finished(cluster):
    cluster.settings["kubernetes_version"] = "1.34.3"
    cluster.run().play("prepare")
    cluster["s2"].module("join", component="control_plane", version="1.34.3")
    with pytest.raises(KeelError, match=r"upgrade to kubernetes 1.34.3 .* is unfinished") as refusal:
        cluster.run(limit=["a1"]).site()
    assert "1.33.4" not in str(refusal.value)
    with pytest.raises(KeelError, match="there is no trial"):
        cluster.run(upgrade_until="trial").upgrade()
    cluster.run().upgrade()
    assert (cluster.record.versions.kubernetes, cluster.record.upgrade.snapshot) == ("1.34.3", "")


def test_a_cordon_a_rotation_and_the_lock_are_named(cluster):
    cluster["s1"].module("maintenance", node="s2", state="started")
    cluster["s1"].module("ca_rotation", parts=["etcd"], until="stage", id="yearly")
    notices = "\n".join(cluster.run().status()["notices"])
    for words in ("Cordoned: s2.", "rotation yearly is not finished", "cluster lock (s2 reboots)"):
        assert words in notices


def test_a_blocked_tunnel_port_fails_site_status_and_the_nodes_own_command(cluster):
    assert node_status.report(cluster["a1"].host)[1]
    cluster["a1"].blocked_ports.add(8473)
    with pytest.raises(KeelError, match=r"carries no traffic.*8473/udp"):
        cluster.run().site()
    assert "8473/udp" in cluster.run().status()["next_step"]
    lines, works = node_status.report(cluster["a1"].host)
    assert not works
    assert "not tried DNS" in lines


def test_a_dead_neighbour_is_not_blamed_on_the_pod_network(cluster):
    cluster["s3"].power_off()
    assert node_status.report(cluster["s2"].host)[1]


def test_a_node_whose_host_is_blank_by_now_is_not_blamed_on_the_pod_network(cluster):
    snapshot = cluster.run().snapshot()
    cluster.run().reset()
    del cluster.inventory["a1"]
    cluster.run().restore(snapshot)
    assert cluster.api.node("a1")
    assert node_status.report(cluster["s3"].host)[1]


def test_a_drain_gets_over_lost_calls(cluster, monkeypatch):
    pod, send, calls = cluster.pod("moved", "a1", "ReplicaSet"), kube.FakeKube.send, set()

    def lossy(self, method, path, *rest, **more):
        if (method, path) not in calls:
            calls.add((method, path))
            raise UnreachableError("127.0.0.1:6444 did not answer")
        return send(self, method, path, *rest, **more)

    with monkeypatch.context() as patch:
        patch.setattr(kube.FakeKube, "send", lossy)
        cluster["s1"].module("maintenance", node="a1", state="started")
    assert cluster.api.get(pod) is None


@pytest.mark.parametrize("damaged", [False, True])
def test_diagnose_holds_no_secret(cluster, damaged):
    machine, record = cluster["s1"], cluster.record
    join_token = machine.module("credentials", join_token=True).values["join_token"]
    secrets = [join_token, machine.disk.read(layout.PASSWORD).strip(), machine.file("pki/admin.key"), "pa55word"]
    secrets += [key.secret for keys in record.keys.values() for key in keys]
    machine.host.inspection.log = "\n".join(["it began", *secrets[:3], "http://me:pa55word@proxy", *secrets[4:]])
    if damaged:
        machine.disk.drop(layout.CURRENT)
    found = json.loads(zlib.decompress(base64.b64decode(machine.module("diagnose").values["packed"])))
    assert "it began" in found["logs/sync.txt"]
    assert "configuration/units/kubekeel-etcd.service" in found
    assert ("state is damaged" in found["checks.txt"]) == damaged
    for secret in secrets:
        assert max(secret.splitlines(), key=len) not in "".join(found.values())
    assert clusters.TOKEN in secrets
