"""`site` follows a node's new address, and gives it other roles."""

import copy

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import Listener
from fakes import cluster as clusters
from fakes import playbooks

NEW = "192.0.2.99"


def assert_settled(cluster):
    cluster.settle()
    status = cluster.run().status()
    assert (status["problems"], status["notices"]) == ([], [])
    assert not any(cluster.run().site().changes.values())
    return {node["name"]: node for node in status["cluster"]["nodes"]}


def killed_at(cluster, write):
    return playbooks.killed_at(cluster.run(), playbooks.Run.site, write, uncounted=["disk"])


@pytest.mark.parametrize("rebooted", [False, True])
@pytest.mark.parametrize(
    ("hosts", "name"), [(clusters.STACKED, "a1"), (clusters.STACKED, "s1"), (clusters.SINGLE, "s1")]
)
def test_a_new_address_is_followed(hosts, name, rebooted):
    cluster = clusters.running(hosts)
    ids, secret = {each.id for each in cluster.members.values()}, cluster.create("Secret", "kept")
    cluster[name].move_to(NEW)
    if rebooted:
        cluster[name].power_off()
        cluster[name].power_on()
    # Check mode cannot look at a cluster whose only server is down.
    assert hosts == clusters.SINGLE or cluster.run(check_mode=True).site().changes[name]
    cluster.run().site()
    assert assert_settled(cluster)[name]["ip"] == NEW
    assert {each.id for each in cluster.members.values()} == ids
    assert cluster.api.get(secret)


@pytest.mark.parametrize("name", ["a1", "s1"])
def test_a_copy_of_a_machine_that_runs_is_refused(cluster, name):
    clone = cluster.add("copy", cluster.inventory[name])
    clone.disk.root = copy.deepcopy(cluster[name].disk.root)
    with pytest.raises(KeelError, match=f"It is a copy of {name}, which still runs"):
        clone.module("join", follow=True, settings={"node_ip": clone.ip})
    assert cluster.state("copy").node == cluster.state(name).node


def test_moves_that_cost_quorum_are_refused_before_any_change(cluster):
    for number, name in enumerate(("s1", "s2")):
        cluster[name].move_to(f"192.0.2.9{number}")
    with pytest.raises(KeelError, match=r"no quorum without it.*keel_snapshot=survivor"):
        cluster.run().site()


CHANGES = [
    ("a1", "server"),
    ("a1", "control_plane"),
    ("s1", "agent"),
    ("s1", "etcd"),
    ("s1", "control_plane worker"),
    ("s1", "etcd control_plane"),
]


@pytest.mark.parametrize(("name", "roles"), CHANGES)
def test_roles_change_and_change_back(cluster, name, roles):
    secret = cluster.create("Secret", "kept")
    for now in (roles, cluster.inventory[name]):
        cluster.inventory[name] = now
        assert cluster.run(check_mode=True).site().changes[name]
        cluster.run().site()
        row, node = assert_settled(cluster)[name], cluster.state(name).node
        assert tuple(row["roles"]) == node.roles
        assert (name in cluster.members) == ("etcd" in now or now == "server")
        assert bool(cluster[name].service(units.APISERVER)) == ("control" in now or now == "server")
        assert (name in cluster.ready_nodes()) == (now != "etcd")
        assert cluster[name].disk.exists(layout.current("token")) == (now != "agent")
        assert cluster.api.get(secret)


def test_a_server_keeps_its_roles_if_the_others_cannot_spare_it(cluster):
    cluster["s2"].power_off()
    cluster.inventory["s1"] = "agent"
    with pytest.raises(KeelError, match="would lose quorum"):
        cluster.run().site()
    assert cluster["s1"].service(units.APISERVER)
    assert "s1" in cluster.members


@pytest.mark.parametrize("change", ["s1 moves", "the only server moves", "a1=server", "s1=agent", "s1=control_plane"])
def test_a_change_that_is_killed_is_finished_by_the_next_run(change):
    for write in range(1, 200, 3):
        cluster = clusters.running(clusters.SINGLE if "only" in change else clusters.STACKED)
        if "moves" in change:
            cluster["s1"].move_to(NEW)
        else:
            cluster.inventory.update([change.split("=")])
        if not killed_at(cluster, write):
            break
        cluster.run().site()
        cluster.settle()
        assert cluster.run().status()["problems"] == [], write
    assert write > 4


def test_a_reloaded_balancer_learns_which_servers_were_down_and_a_restarted_one_does_not(single):
    agent = single["a1"]
    single["s1"].move_to(NEW)
    single.run().site()
    assert agent.service(units.BALANCER).taken_over == agent.host.network.balancer_state() != ""
    assert not agent.disk.exists(layout.BALANCER_STATE)


@pytest.mark.parametrize("name", ["s1", "a1"])
def test_a_reloaded_balancer_takes_a_new_server_for_down(single, name):
    single.add("s2", "server")
    single.run().site()
    single.settle()
    lines = [line.split() for line in single[name].service(units.BALANCER).taken_over.splitlines()[1:]]
    assert {line[3]: line[5] for line in lines} == {"s1": "2", "s2": "0"}


def test_a_failed_reload_leaves_no_view_for_a_later_start(single, monkeypatch):
    agent, act = single["a1"], single["a1"].host.systemd.act

    def refusing(verb, names):
        if verb == "reload":
            raise KeelError("The reload failed.")
        act(verb, names)

    monkeypatch.setattr(agent.host.systemd, "act", refusing)
    single["s1"].move_to(NEW)
    with pytest.raises(KeelError, match="The reload failed"):
        single.run().site()
    assert not agent.disk.exists(layout.BALANCER_STATE)


def test_a_port_of_the_new_roles_must_be_free_or_our_load_balancers(single):
    holders = {layout.API_BALANCER_PORT: "haproxy (7)", layout.API_PORT: "nginx (8)"}
    listeners = lambda ports: tuple(Listener(*each) for each in holders.items() if each[0] in ports)  # noqa: E731
    single["a1"].host.system.listeners, single.inventory["a1"] = listeners, "server"
    with pytest.raises(KeelError, match=r"need port 6443, which is taken by nginx \(8\). Nothing was changed"):
        single.run().site()
    assert set(single.members) == {"s1"}
    holders[layout.API_PORT] = holders[layout.API_BALANCER_PORT]
    single.run().site()
    assert set(single.members) == {"s1", "a1"}
