"""A neighbour on the nodes' subnet reaches what is published, and nothing else."""

import pytest

from harness import lab, traffic, wait_for
from harness.cluster import changed
from harness.traffic import addresses, pod

INSIDE = ("10.42.0.0/16", "10.43.0.0/16", "fd00:42::/56", "fd00:43::/112")
EXTERNAL, ADDED = "192.0.2.80", "10.44.0.0/24"


def route(via, *ranges):
    lab.ssh("n1", ";".join(f"ip route replace {each} via {lab.addr(via, ipv6=':' in each)}" for each in ranges))


def reached(*targets):
    """Each target is an address and a port. The neighbour tries TCP and UDP."""
    probes = [(lab.addr("n1", ipv6=":" in ip), ip, each, port) for ip, port in targets for each in ("TCP", "UDP")]
    return {(ip, port) for _, ip, _, port in traffic.answered({"n1": probes})}


def service(cluster, name, **spec):
    ports = [{"name": each.lower(), "port": 80, "protocol": each} for each in ("TCP", "UDP")]
    spec = {"selector": {"app": "web"}, "ports": ports, **spec}
    cluster.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    return cluster.get("service", name)["spec"]


@pytest.fixture
def web(cluster, pods):
    """Returns the targets that are published, and those that are not."""
    (found,) = pods(pod("web", "a1", labels={"app": "web"}, ports=[{"containerPort": 80, "hostPort": 8080}]))
    spec = service(cluster, "web", type="NodePort", ipFamilyPolicy="RequireDualStack", externalIPs=[EXTERNAL])
    nodes = [lab.addr(host, ipv6=each) for host in ("s1", "a1") for each in (False, True)]
    published = {
        *((ip, spec["ports"][0]["nodePort"]) for ip in nodes),
        *((ip, 8080) for ip in nodes[2:]),
        (EXTERNAL, 80),
    }
    return published, {(ip, 80) for ip in (*addresses(found), *spec["clusterIPs"])}


def test_a_route_through_a_node_leads_only_to_what_is_published(cluster, web):
    published, private = web
    metadata = {"name": "added"}
    cluster.apply(
        {"apiVersion": "networking.k8s.io/v1", "kind": "ServiceCIDR", "metadata": metadata, "spec": {"cidrs": [ADDED]}}
    )
    private.add((wait_for("the range", lambda: service(cluster, "added", clusterIP="10.44.0.9"))["clusterIP"], 80))
    wait_for("its node to reach it", lambda: traffic.answered({"a1": [(lab.addr("a1"), "10.44.0.9", "TCP", 80)]}))
    gateway = cluster.get("node", "a1")["spec"]["podCIDR"].replace("0/24", "1")
    for via in ("s1", "a1"):
        route(via, *INSIDE, EXTERNAL, ADDED)
        wait_for(f"what is published, through {via}", lambda: reached(*published) == published)
        assert reached(*private, (gateway, 22)) == set()


def test_a_node_is_no_router_unless_it_was_one(installed):
    route("a2", "172.30.0.0/24")
    assert reached(("172.30.0.2", 80)) == {("172.30.0.2", 80)}
    route("a1", "172.30.0.0/24")
    assert reached(("172.30.0.2", 80)) == set()
    lab.ssh("a1", "echo 'net.ipv4.ip_forward = 1' >/etc/sysctl.d/router.conf")
    wait_for("the host's own setting to count", lambda: reached(("172.30.0.2", 80)), 15)
    lab.ssh("a1", "rm /etc/sysctl.d/router.conf")
    wait_for("the host to close again", lambda: not reached(("172.30.0.2", 80)), 15)


def test_a_guest_of_the_host_keeps_its_ways_out_and_in_and_reaches_no_pod(web):
    def guest_reaches(ip):
        connect = f"import socket; socket.create_connection(('{ip}', 80), 1)"
        return not lab.ssh("a1", f'nsenter --net=/run/netns/guest python3 -c "{connect}"', check=False).returncode

    assert guest_reaches(lab.addr("n1"))
    assert reached((lab.addr("a1"), 8088)) == {(lab.addr("a1"), 8088)}
    assert not any(guest_reaches(ip) for ip, _ in web[1] if ":" not in ip)


def test_keel_pod_access_from_opens_pods_and_services_to_its_ranges_alone(cluster, web):
    private = web[1]
    assert "192.168.77.0/24 for the whole network" in cluster.refused("site", keel_pod_access_from="192.168.77.9/24")
    cluster.play("site", keel_pod_access_from=[lab.addr("n1"), "fd00:78::/64"])
    of_ipv4 = {each for each in private if ":" not in each[0]}
    for via in ("s1", "a1"):
        route(via, *INSIDE, "172.30.0.0/24")
        wait_for(f"pods and Services through {via}", lambda: reached(*private, ("172.30.0.2", 80)) == of_ipv4, 15)
    cluster.play("site", keel_pod_access_from=[])
    wait_for("the network to close", lambda: not reached(*private), 15)
    assert changed(cluster.play("site")) == set()
