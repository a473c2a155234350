"""Agents that an autoscaler owns, on the fake cluster."""

import logging
import re

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, RefusedError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import protocol
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.protocol import Request
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Peer
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import pki
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation import rules
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import datastore
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import kube
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import node_files
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import standby_client
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import fetching
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.ephemeral import leaving
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.join.certificate_order import Order
from fakes import cluster as clusters
from fakes.kube import BUDGETED
from test_site import join_token, prepare

TIMEOUT = 240
# An idle sync service of the fakes looks once a minute.
LATER = TIMEOUT + 200


@pytest.fixture
def single():
    return clusters.running(clusters.SINGLE, ephemeral_timeout=TIMEOUT)


@pytest.fixture
def cluster():
    return clusters.running(ephemeral_timeout=TIMEOUT)


def write_token(cluster, machine, token=None):
    text = f"url: {cluster['s1'].ip}\ntoken: {token or join_token(cluster)}\nephemeral: true\n"
    machine.disk.put(layout.JOIN_FILE, text)


def joined(cluster, name="e1", token=None):
    machine = cluster.add(name, "agent")
    del cluster.inventory[name]
    prepare(machine, standby=True, settings={"kubernetes_version": "1.33.4"})
    write_token(cluster, machine, token)
    standby_client.main(machine.host, machine.disk.link_target(layout.COMMAND), lambda _argv: 1)
    cluster.settle(20)
    assert name in cluster.ready_nodes()
    return machine


def members(cluster):
    with fetching.cluster(cluster["s1"].host) as (_, store, _view):
        return store.members()


def keys_of(cluster, name):
    return [key for key in cluster.etcd.read("/kubekeel/", "/registry/") if key.endswith(f"/{name}")]


def is_revoked(cluster, pem):
    return rules.denies(cluster.record.revocations, *pki.holder(pki.certificates(pem)[0]))


def shut_down(machine, target="poweroff"):
    machine.systemd.target = target
    leaving.at_stop(machine.host)
    machine.systemd.target = ""
    machine.power_off()
    for path in ("kubekeel-leaving", "kubekeel-dismissed"):
        machine.disk.node("/run").pop(path, None)


def test_a_silent_one_goes_with_all_its_objects_and_another_node_stays(cluster):
    machine = joined(cluster)
    held = [machine.file(f"pki/{leaf}.crt") for leaf in ("kubelet", "kube-proxy")]
    path = cluster.pod("work", "e1", "ReplicaSet")
    kept = cluster.pod("other", "a1")
    machine.power_off(), cluster["a1"].power_off()
    cluster.settle(TIMEOUT - 10)
    assert "e1" in members(cluster)
    cluster.settle(210)
    assert keys_of(cluster, "e1") == [] and cluster.api.get(path) is None
    assert all(is_revoked(cluster, pem) for pem in held)
    assert "a1" in members(cluster) and cluster.api.get(kept)
    assert len(cluster["s1"].host.pod_network.routes) == 3


def test_status_is_healthy_while_it_waits_and_a_rotation_passes_it_by(single):
    joined(single).power_off()
    status = single.run().status()
    assert status["healthy"] and any("keel_ephemeral_timeout: e1" in each for each in status["notices"])
    single.run().rotate(["client"])
    assert not single.record.rotation.step


def test_none_goes_while_most_are_silent_and_each_then_gets_the_whole_timeout(single):
    first, second = joined(single), joined(single, "e2")
    for machine in (first, second, single["a1"]):
        machine.cut()
    single.settle(2 * LATER)
    status = single.run(limit=["s1"]).status()
    assert "the removal of ephemeral nodes is held: e1, e2" in status["problems"][0]
    assert "kubectl delete node" in status["next_step"]
    first.cut(False), single["a1"].cut(False)
    single.settle(TIMEOUT - 70)
    assert {"e1", "e2"} <= set(members(single))
    single.settle(270)
    assert set(members(single)) == {"s1", "a1", "e1"}


def test_deleting_the_node_is_a_way_out_of_the_hold(single):
    for machine in (joined(single), joined(single, "e2"), single["a1"]):
        machine.power_off()
    path = single.pod("work", "e1")
    single.api.send("DELETE", f"{kube.NODES}/e1")
    single.settle(90)
    assert keys_of(single, "e1") == [] and single.api.get(path) is None


def test_time_without_quorum_does_not_count(cluster):
    joined(cluster).power_off()
    cluster["s2"].power_off(), cluster["s3"].power_off()
    cluster.settle(2 * LATER)
    cluster["s2"].power_on(), cluster["s3"].power_on()
    cluster.settle(TIMEOUT - 10)
    assert "e1" in members(cluster)
    cluster.settle(270)
    assert keys_of(cluster, "e1") == []


def test_one_that_never_registers_goes(single):
    request = Order(
        single.add("e1", "agent").host, Peer("e1", "192.0.2.3", ("worker",)), clusters.TOKEN, is_ephemeral=True
    )
    single["s1"].service(units.JOIN).requests.certificates(request.request)
    single.settle(TIMEOUT - 10)
    assert keys_of(single, "e1") == [datastore.MEMBERS + "e1"]
    single.settle(210)
    assert keys_of(single, "e1") == []


@pytest.mark.parametrize("target", ["poweroff", "halt"])
def test_at_a_shutdown_it_drains_and_leaves_and_later_comes_back(single, target):
    machine = joined(single)
    old, password = machine.file("pki/kubelet.crt"), node_files.password(machine.host)
    evicted, guarded = single.pod("work", "e1", "ReplicaSet"), single.pod("guarded", "e1", annotation=BUDGETED)
    shut_down(machine, target)
    assert "e1" not in members(single) and single.api.get(evicted) is None and single.api.get(guarded)
    single.settle(90)
    assert keys_of(single, "e1") == [] and single.api.get(guarded) is None
    machine.power_on()
    single.settle(90)
    assert "e1" in single.ready_nodes() - single.cordoned() and members(single)["e1"].is_ephemeral
    assert is_revoked(single, old) and not is_revoked(single, machine.file("pki/kubelet.crt"))
    assert node_files.password(machine.host) != password


@pytest.mark.parametrize("target", ["", "reboot"])
def test_a_restart_or_a_reboot_changes_nothing(single, target):
    machine, path = joined(single), single.pod("work", "e1", "ReplicaSet")
    shut_down(machine, target)
    assert "e1" in members(single) and single.api.get(path) and not single.cordoned()


def test_one_in_maintenance_stays_although_it_is_off(single):
    machine = joined(single)
    mark = {"metadata": {"annotations": {"kubekeel.cluster/cordoned": "maintain"}}, "spec": {"unschedulable": True}}
    single.api.patch(f"{kube.NODES}/e1", mark)
    shut_down(machine)
    single.settle(LATER)
    assert "e1" in members(single)


def test_one_that_could_tell_no_server_lifts_its_cordon_at_its_return(single):
    machine = joined(single)
    single["s1"].systemd.act("stop", [units.service(units.JOIN)])
    shut_down(machine)
    assert single.cordoned() == {"e1"}
    machine.power_on()
    single.settle(20)
    assert not single.cordoned()


def test_it_comes_back_from_a_long_partition(single):
    machine = joined(single)
    machine.cut()
    single.settle(LATER)
    assert keys_of(single, "e1") == []
    machine.cut(False)
    single.settle(90)
    assert "e1" in single.ready_nodes()


@pytest.mark.parametrize("target", ["poweroff", "reboot"])
def test_it_comes_back_at_another_address(single, target):
    machine = joined(single)
    shut_down(machine, target)
    machine.move_to("192.0.2.77"), machine.power_on()
    single.settle(150)
    assert members(single)["e1"].node.ip == single.state("e1").node.ip == "192.0.2.77"
    assert "e1" in single.ready_nodes()


def test_with_an_expired_token_it_says_so_and_takes_a_new_one(single, caplog):
    machine = joined(single, token=single["s1"].module("credentials", join_token=True, ttl="2m").values["join_token"])
    shut_down(machine)
    single.settle(130)
    machine.power_on()
    with caplog.at_level(logging.WARNING):
        single.settle(30)
    assert re.search(r"cannot join again: .* is expired", caplog.text) and "e1" not in members(single)
    write_token(single, machine)
    single.settle(90)
    assert "e1" in single.ready_nodes()


def test_the_server_token_is_not_kept(single):
    token = f"keel1:{single.record.pin}:server:{clusters.TOKEN}"
    assert not joined(single, token=token).disk.exists(layout.JOIN_FILE)


def test_one_that_is_revoked_at_work_does_not_let_itself_back_in(single, caplog):
    joined(single)
    single.run().revoke("node:e1")
    single.settle(LATER)
    assert keys_of(single, "e1") == [] and "removed while it was at work" in caplog.text


def test_the_name_is_not_given_away_before_its_objects_are_gone(single):
    machine = joined(single)
    single["s1"].systemd.act("stop", [units.service(units.SYNC)])
    shut_down(machine)
    machine.power_on()
    single.settle(90)
    assert "e1" not in members(single)
    assert "being deleted: e1" in "".join(single.run().status()["notices"])
    single["s1"].systemd.act("start", [units.service(units.SYNC)])
    single.settle(150)
    assert "e1" in single.ready_nodes()


@pytest.mark.parametrize("number", range(1, 7))
def test_a_server_that_is_killed_at_any_write_finishes_later(single, number):
    machine, sync, writes = joined(single), [units.service(units.SYNC)], []
    paths = [single.pod(f"work-{each}", "e1") for each in range(2)]
    machine.power_off()

    def kill(kind):
        writes.extend([kind] if kind in ("datastore", "api") else [])
        if len(writes) == number:
            single.world.after_write = None
            single["s1"].systemd.act("restart", sync)

    single.world.after_write = kill
    single.settle(2 * LATER)
    assert len(writes) == number
    assert keys_of(single, "e1") == [] and not any(map(single.api.get, paths))


def test_a_restore_does_not_bring_back_one_whose_revocation_is_folded(single):
    machine = joined(single)
    old, snapshot = machine.file("pki/kubelet.crt"), single.run().snapshot()
    shut_down(machine)
    single.settle(150)
    assert not rules.find(single.record, "node", "e1")
    single.run().restore(snapshot)
    assert is_revoked(single, old) and "e1" not in members(single)


def test_site_turns_the_mark_on_and_off(single):
    unit = f"units/{units.service(units.SYNC)}"
    assert "ExecStop" not in single["a1"].file(unit)
    for is_on in (True, False):
        single["a1"].module("join", roles=["agent"], settings={"ephemeral_timeout": TIMEOUT, "node_ephemeral": is_on})
        assert members(single)["a1"].is_ephemeral == ("before-stop" in single["a1"].file(unit)) == is_on


def test_a_server_is_refused(single):
    with pytest.raises(KeelError, match="s1: A server cannot be ephemeral"):
        single.run(node_ephemeral=True).site()
    with pytest.raises(KeelError, match="A server cannot be ephemeral"):
        single["s1"].module("join", settings={"node_ephemeral": True})


def test_only_an_ephemeral_node_leaves_and_only_by_its_own_password(single):
    machine, agent = joined(single), single.state("a1")
    client, password = fetching.join_client(single["a1"].host, agent), node_files.password(single["a1"].host)
    with pytest.raises(RefusedError, match="Only an ephemeral agent"):
        client.ask(protocol.LEAVE, Request(agent.node, password))
    with pytest.raises(RefusedError, match="no member e1"):
        client.ask(protocol.LEAVE, Request(single.state(machine.name).node, password))
    assert set(members(single)) == {"s1", "a1", "e1"}


def test_one_that_a_restore_has_forgotten_joins_again(single):
    token, snapshot = join_token(single), single.run().snapshot()
    joined(single, token=token)
    single.run().restore(snapshot)
    single.settle(150)
    assert "e1" in single.ready_nodes()


def test_an_upgrade_does_not_wait_for_one_that_is_away(single):
    joined(single).power_off()
    began = single.world.now
    single.run(kubernetes_version="1.34.3").upgrade()
    assert single.record.versions.kubernetes == "1.34.3" and single.world.now - began < TIMEOUT


def test_one_that_was_out_during_an_upgrade_comes_back_with_the_new_version(single):
    machine = joined(single)
    shut_down(machine)
    single.run(kubernetes_version="1.34.3").upgrade()
    machine.power_on()
    single.settle(90)
    assert single.api.node("e1")["status"]["nodeInfo"]["kubeletVersion"] == "v1.34.3"
