from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.adoption.section import Adoption
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import dns_detours
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.dns_detours import Pod
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import dns_rules
from ansible_collections.kubekeel.cluster.plugins.module_utils._node.jobs import dns
from ansible_collections.kubekeel.cluster.plugins.module_utils._node.jobs.job import Shared
from fakes import cluster as clusters

ADDRESS = "10.43.0.10"
FIRST, SECOND = Pod("10.42.0.2", "s1", 53, 53), Pod("10.42.1.2", "a1", 53, 53)


@pytest.fixture
def cluster():
    return clusters.running(clusters.SINGLE)


def job(kind, cluster, node, pods):
    shared = Shared(cluster[node].host)
    shared.dns_routes, shared.nodes = {ADDRESS: pods}, {"s1": "", "a1": ""}
    return kind(cluster[node].host, shared)


def test_look_ups_avoid_a_silent_pod_for_as_long_as_it_is_silent_also_without_an_api(cluster):
    failover, network = job(dns.Failover, cluster, "a1", [FIRST, SECOND]), cluster["a1"].host.pod_network
    failover.turn()
    assert network.detours == {}
    cluster["s1"].power_off()
    network.silent_pods = {FIRST.ip}
    for _ in range(2 * dns_rules.LIFE_SECONDS):
        cluster.world.sleep(failover.attempt())
        assert network.detours == {ADDRESS: [SECOND]}
        assert cluster.world.now - network.written_at < dns_rules.LIFE_SECONDS / 2
    assert network.left == [FIRST.ip]
    network.silent_pods = set()
    failover.turn()
    assert network.detours == {}


@pytest.mark.parametrize(("seconds_away", "left"), [(1, []), (3, [FIRST.ip]), (20, [FIRST.ip])])
def test_the_flows_to_a_stopping_pod_end_once_after_kube_proxy_has_dropped_it(cluster, seconds_away, left):
    failover = job(dns.Failover, cluster, "a1", [])
    for pods in ([FIRST, SECOND], *[[SECOND]] * seconds_away, *[[FIRST, SECOND]] * 5):
        failover._shared.dns_routes = {ADDRESS: pods}
        cluster.world.sleep(failover.attempt())
    assert cluster["a1"].host.pod_network.left == left


def test_a_node_that_hears_no_pod_leaves_look_ups_to_kube_proxy(cluster):
    network = cluster["a1"].host.pod_network
    network.silent_pods = {FIRST.ip, SECOND.ip}
    job(dns.Failover, cluster, "a1", [FIRST, SECOND]).turn()
    assert (network.detours, network.left) == ({}, [])


@pytest.mark.parametrize(("node", "calls"), [("a1", 0), ("s1", 1)])
def test_a_server_asks_the_api_only_while_the_pods_are_together(cluster, monkeypatch, node, calls):
    asked = []
    monkeypatch.setattr(dns.dns_pods, "spread", asked.append)
    job(dns.Spreader, cluster, "s1", [FIRST, Pod(SECOND.ip, node, 53, 53)]).turn()
    assert len(asked) == calls


def test_each_address_leads_to_the_ready_pods_of_its_family_at_their_port():
    ports = [{"name": "dns", "port": 53}, {"name": "dns-tcp", "port": 53}, {"name": "metrics", "port": 9153}]
    service = {"spec": {"clusterIPs": [ADDRESS, "fd00:43::a"], "ports": ports}}
    targets = [
        {"name": "dns", "port": 1053, "protocol": "UDP"},
        {"name": "dns-tcp", "port": 1053, "protocol": "TCP"},
        {"name": "metrics", "port": 9153, "protocol": "TCP"},
    ]
    ready = {"10.42.0.2": True, "10.42.0.3": False, "fd00:42::2": True, "dns.example": True}
    slices = [
        {"ports": targets, "endpoints": [{"addresses": [ip], "conditions": {"ready": is_ready}, "nodeName": "s1"}]}
        for ip, is_ready in ready.items()
    ]
    assert dns_detours.routes_of(service, [*slices, {"ports": None, "endpoints": None}]) == {
        ADDRESS: [Pod("10.42.0.2", "s1", 1053, 1053)],
        "fd00:43::a": [Pod("fd00:42::2", "s1", 1053, 1053)],
    }


def test_an_adopted_coredns_is_not_evicted_unasked(cluster, monkeypatch):
    asked, node_state = [], cluster.state("s1")
    monkeypatch.setattr(dns.dns_pods, "spread", asked.append)
    adopted = SimpleNamespace(trust=replace(node_state.trust, adoption=Adoption(shared={"cni": "none"})).public())
    spreader = job(dns.Spreader, cluster, "s1", [FIRST, replace(SECOND, node="s1")])
    monkeypatch.setattr(Shared, "node_state", lambda shared: adopted)
    spreader.turn()
    assert asked == []
