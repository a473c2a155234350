"""Every host has a firewall that lets in nothing unasked."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes import cluster as clusters

STRANGER = "192.0.2.200"


def walled(hosts, **settings):
    cluster = clusters.Cluster(hosts, **settings)
    for machine in cluster.world.machines.values():
        machine.host.firewall.is_on = True
    return cluster


def open_to(cluster, name, ip):
    return {
        port for port in (2379, 2380, 6443, 8472, 8473, 9345, 10250) if cluster[name].host.firewall.admits(ip, port)
    }


@pytest.mark.parametrize("hosts", [clusters.STACKED, clusters.SPLIT])
def test_a_cluster_is_founded_and_settles(hosts):
    cluster = walled(hosts)
    cluster.run().site()
    cluster.settle()
    assert cluster.run().status()["healthy"]
    assert not any(cluster.run().site().changes.values())
    assert set().union(*(open_to(cluster, name, STRANGER) for name in cluster.inventory)) == {6443, 9345}


@pytest.mark.parametrize("hosts", [clusters.STACKED, clusters.SPLIT], ids=["stacked", "split"])
@pytest.mark.parametrize("temporary", [False, True])
@pytest.mark.parametrize("founder_is_walled", [False, True])
def test_servers_that_enrol_at_once_let_each_other_in(hosts, temporary, founder_is_walled):
    cluster = walled(hosts)
    machines = list(cluster.world.machines.values())
    machines[0].host.firewall.is_on = founder_is_walled
    for number, machine in enumerate(machines):
        machine.host.system.temporary_ip = f"192.0.2.{100 + number}" if temporary else ""
    cluster.run().site()
    cluster.settle()
    assert {name for name, member in cluster.members.items() if not member.learner} == set(list(cluster.inventory)[:3])
    assert cluster.run().status()["problems"] == []


def test_the_rules_follow_the_clusters_hosts():
    cluster = walled(clusters.STACKED)
    cluster.run().site()
    assert open_to(cluster, "s1", cluster["a1"].ip) == {6443, 8472, 8473, 9345, 10250}
    cluster.add("s4", "server").host.firewall.is_on = True
    cluster.run(limit=["s4"]).site()
    assert "s4" in cluster.members
    cluster["s2"].move_to("192.0.2.77")
    cluster.run().site()
    cluster.run().remove_node("s4", "a1")
    cluster.settle(70)
    for gone in ("192.0.2.2", cluster["s4"].ip, cluster["a1"].ip):
        assert open_to(cluster, "s1", gone) == {6443, 9345}
    assert 2380 in open_to(cluster, "s1", "192.0.2.77")
    assert not cluster["a1"].host.firewall.rules


def test_a_firewall_that_is_turned_on_later_is_opened_unasked(cluster):
    for machine in cluster.world.machines.values():
        machine.host.firewall.is_on = True
    cluster.world.changed()
    cluster.settle(70)
    assert cluster.run().status()["healthy"]


def test_an_operator_who_says_no_gets_the_rules_and_no_change():
    cluster = walled(clusters.SINGLE, open_firewall=False, vxlan_port=4789)
    run = cluster.run()
    with pytest.raises(KeelError, match="port 9345"):
        run.site()
    assert not cluster["s1"].host.firewall.rules
    (for_server,) = (each for each in run.plan.warnings if each.startswith("s1: "))
    assert "ufw allow 9345/tcp" in for_server
    assert f"ufw allow from {cluster['a1'].ip} to any port 4789 proto udp" in for_server
